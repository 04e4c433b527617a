"""numba kernels that compile once per machine.

numba's own cache numbers its files through a shared index, which two processes can update at once
and so pair one kernel's key with another's code. Here a file is named by the digest of all that
went into it and is written atomically, so there is nothing to race over.
"""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import caching, compiler, serialize

_log = logging.getLogger("perrin")

SUBROUTINE: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
"""With no runtime it can make no array, and spends no time on counting references to others."""


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first call, without the GIL and with IEEE division, and keep the code on disk."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(
        function
    )
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _DigestCache(function)
    return cast(Function, dispatcher)


def subroutine[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """A function that only kernels call: its code is cached as part of theirs."""
    return cast(Function, numba.njit(**SUBROUTINE | options)(function))


def cache_directory() -> Path:
    return Path(os.environ.get("PERRIN_CACHE_DIR") or platformdirs.user_cache_dir("perrin"))


class _DigestCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__qualname__
        self._folder = Path(function.__code__.co_filename).parent
        self._module = function.__module__

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            stored = b""
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            _announce_compiling()
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        path = self._path(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        # With nowhere to write, the kernel still runs; it compiles again in the next process.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(hashlib.sha256(payload).digest() + payload)
            Path(file.name).replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        sources = _source_digest(self._folder), _source_digest(Path(__file__).parent)
        machine = codegen.magic_tuple(), numba.__version__, sys.version, _release()
        key = repr((self._module, str(signature), sources, machine))
        return cache_directory() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"


@cache
def _source_digest(folder: Path) -> str:
    """Kernels inline their neighbours, so a change anywhere in the folder outdates them."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


@cache
def _release() -> str:
    """Kernels also take a few constants and formulas from other folders."""
    return version("perrin")


@cache
def _announce_compiling() -> None:
    _log.warning("Compiling for this machine; later runs will start at once.")
