"""Keeping lanes within cache lines. One that straddles two, or two pages, is slow to move."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from perrin.arrays import Floats
from perrin.compiled.graph import VECTOR, WIDTH


def empty_aligned(*shape: int) -> Floats:
    room = np.empty(math.prod(shape) + WIDTH)
    first = -(room.__array_interface__["data"][0] // room.itemsize) % WIDTH
    return room[first : first + len(room) - WIDTH].reshape(shape)


@intrinsic  # type: ignore[untyped-decorator]
def align_stack(context: Any) -> Any:
    """For a kernel with more lanes than registers.

    LLVM aligns what it spills only in a frame that has an aligned variable, so this adds one.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once(builder, VECTOR)
        # An empty instruction that claims to use it keeps it from being optimised away.
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], True)
        return context.get_dummy_value()

    return types.none(), generate
