"""Every operation names the type of its result. `test_surface` holds real results to those types."""

from typing import get_args, is_typeddict

import pytest

from meridian.cli.parse import PACKAGES
from meridian.ops import _operation, _result_types

OPERATIONS = {each.name: each for each in _operation.everything(PACKAGES)}


@pytest.mark.quick
def test_only_the_servers_have_no_typed_result():
    returned = {name: each.function.__annotations__["return"] for name, each in OPERATIONS.items()}
    untyped = {name: hint for name, hint in returned.items() if not any(map(is_typeddict, (hint, *get_args(hint))))}
    assert untyped == dict.fromkeys(["acp", "node", "serve", "web"])


@pytest.mark.quick
def test_no_two_result_types_have_one_name():
    _, named = _result_types.schemas(map(_result_types.of, OPERATIONS.values()), "{model}")
    assert "SpawnDetail" in named
    assert [name for name in named if not name.isalnum()] == []
