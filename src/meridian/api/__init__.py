"""The Python API: objects whose methods call the operations. docs/how-to/python.md is its manual."""

from meridian.api.mission import Mission
from meridian.api.spawn import Spawn
from meridian.api.team import Meridian
from meridian.errors import MeridianError

__all__ = ["Meridian", "MeridianError", "Mission", "Spawn"]
