"""Call an operation, and turn the dictionary that it returns into an object."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, ParamSpec, TypeVar, cast, get_args, get_origin, get_type_hints

from meridian import secrets
from meridian.errors import MeridianError, from_os_error
from meridian.schema import Duration
from meridian.shapes import Json, as_list, as_object

P = ParamSpec("P")
R = TypeVar("R")

_TEN_YEARS = "520w"


def call(result_type: type[R], operation: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> R:
    """The operation's result as a `result_type`. A failure is a MeridianError, with no secret in its message."""
    try:
        return _converted(result_type, operation(*args, **kwargs))
    except OSError as error:
        raise from_os_error(error) from error
    except MeridianError as error:
        error.cause, error.next_step = secrets.mask(error.cause), secrets.mask(error.next_step)
        error.args = (f"{error.cause}\n{error.next_step}",)
        raise


def limit(timeout: Duration | None) -> Duration:
    """The timeout to pass to a wait. None means no limit here, where a command would use its configured one."""
    return _TEN_YEARS if timeout is None else timeout


def _converted(hint: Any, value: Any) -> Any:
    """The value, with each dictionary made into the dataclass that `hint` names. An absent key becomes None."""
    if value is None:
        return None
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return _converted(arguments[0], value)  # The other member is None.
    if origin is list:
        return [_converted(arguments[0], item) for item in as_list(value)]
    if origin is dict:
        return {key: _converted(arguments[1], item) for key, item in as_object(value).items()}
    if is_dataclass(hint):
        record = cast(type, hint)
        given = as_object(value)
        return record(**{name: _converted(field, given.get(name)) for name, field in _field_types(record).items()})
    return value


@cache
def _field_types(record: type) -> Json:
    return get_type_hints(record)
