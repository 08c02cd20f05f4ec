"""The parts of `sqlite3` that short commands need. The whole package also imports `datetime`."""

from _sqlite3 import connect
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection, DatabaseError
else:
    from _sqlite3 import Connection, DatabaseError

__all__ = ["Connection", "DatabaseError", "connect"]
