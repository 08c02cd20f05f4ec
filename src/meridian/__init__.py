"""Meridian: one agent runs a team of others. From Python, start with `meridian.Meridian`."""

__version__ = "0.2.0"
__all__ = ["Meridian", "MeridianError"]

# Every command imports this module, so it imports nothing until a name is asked for; not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from meridian.api import Meridian
    from meridian.errors import MeridianError
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'meridian' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module("meridian.api"), name)
