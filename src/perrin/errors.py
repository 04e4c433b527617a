"""The ways in which Perrin refuses or warns."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message is one line that gives the cause and the remedy."""


class ConvergenceError(ValueError):
    """A search or an iteration ended without an answer."""


class PerrinWarning(UserWarning):
    """A result that should not be trusted as it stands."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the package {module.partition('.')[0]}; "
            f"install Perrin with its extra, 'perrin[{extra}]'."
        ) from error
