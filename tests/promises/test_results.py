"""Every operation names the type of its result. `test_surface` holds real results to those types."""

import pytest

from meridian.cli.parse import PACKAGES
from meridian.ops import _operation, _result_types

OPERATIONS = {each.name: each for each in _operation.everything(PACKAGES)}


@pytest.mark.quick
def test_no_two_result_types_have_one_name():
    _, named = _result_types.schemas(map(_result_types.of, OPERATIONS.values()), "{model}")
    assert "SpawnDetail" in named
    assert [name for name in named if not name.isalnum()] == []
