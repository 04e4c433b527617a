"""Copies of a user's function that see stand-ins for the names around it."""

import dis
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

_LIBRARIES = {"numba", "numpy", "pandas", "scipy", *sys.stdlib_module_names}


def is_users(value: Any) -> bool:
    """Whether this is a function or class of the user's own, not of a library that we know."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    return isinstance(value, FunctionType | type) and package not in _LIBRARIES


def rebound(function: Any, stand_in: Callable[[Any], Any]) -> FunctionType:
    """`function` with `stand_in(x)` for each global, builtin, enclosed or default x that it uses.

    Raises TypeError if it assigns to anything outside itself, which a copy would not pass on.
    """
    code, scope = function.__code__, {"__name__": function.__module__}
    visible = function.__builtins__ | function.__globals__
    for step in _instructions(code):
        is_outer = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        if is_outer or step.opname in {"STORE_GLOBAL", "STORE_ATTR", "IMPORT_NAME"}:
            raise TypeError("The function has side effects.")
        if step.opname == "LOAD_GLOBAL" and step.argval not in scope:
            scope[step.argval] = stand_in(visible[step.argval])
    cells = tuple(CellType(stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
    defaults = tuple(map(stand_in, function.__defaults__ or ()))
    return FunctionType(code, scope, None, defaults or None, cells)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
