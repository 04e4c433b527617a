"""Calls by address, so that a kernel is compiled once whichever subroutine it is given.

numba would compile the caller, and all else that it calls, again for every `Static`.
"""

from functools import cache
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from perrin.compiled.cache import kernel
from perrin.compiled.lanes import Static


class Indirect:
    """Functions of a `Static` and of arguments of these types, which return nothing."""

    def __init__(self, *kinds: types.Type) -> None:
        self._kinds = kinds
        self._addresses: dict[tuple[Any, types.Type], int] = {}

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            convention, all_kinds = context.call_conv, (types.voidptr, *kinds)
            pointer = convention.get_function_type(types.none, all_kinds).as_pointer()
            # A `Static` is all in its type, and so any pointer serves for one.
            given = context.get_dummy_value(), *cgutils.unpack_tuple(builder, arguments[1])
            function = builder.inttoptr(arguments[0], pointer)
            status, _ = convention.call_function(builder, function, types.none, all_kinds, given)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return context.get_dummy_value()

        def call(context: Any, address: Any, arguments: Any) -> Any:
            return types.none(types.intp, types.Tuple(kinds)), generate

        self.call = intrinsic(call)
        """For kernels: `call(address, (the arguments after the static))`."""

    def address_of(self, function: Any, static: Static) -> int:
        if (key := (function, static._numba_type_)) not in self._addresses:
            compiled = _without_wrapper(function).get_compile_result(
                types.none(static._numba_type_, *self._kinds)
            )
            name = compiled.fndesc.llvm_func_name
            self._addresses[key] = compiled.library.get_pointer_to_function(name)
        return self._addresses[key]


@cache
def _without_wrapper(function: Any) -> Any:
    return kernel(function, no_cpython_wrapper=True)
