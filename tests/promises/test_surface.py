"""A program written against a release keeps working."""

import json

import jsonschema
import pytest

from meridian.cli.parse import PACKAGES
from meridian.mcp import output
from meridian.ops import _operation, _result_types
from support import surface, tour


def released(*kinds):
    found = {
        key: words for key, words in surface.released().items() if key.removeprefix(surface.NEEDED).startswith(kinds)
    }
    assert found
    return found


@pytest.mark.quick
def test_commands_flags_settings_and_functions_remain():
    kinds = "command", "every command", "other spellings", "python", "settings", "variables"
    assert surface.breaks(released(*kinds), surface.declared()) == []


def test_mcp_tools_and_routes_remain(meridian):
    assert surface.breaks(released("tool", "route"), surface.served(meridian)) == []


def test_json_keys_and_exit_codes_remain_and_each_result_has_its_type(meridian, model_server):
    seen = tour.whole(meridian, model_server)
    assert surface.breaks(released("json of", "exit codes of"), surface.answered(seen)) == []
    answers = [(_operation.find(tour.name_of(words), PACKAGES), each.stdout) for words, each in seen if each.stdout]
    assert len(answers) > 100
    for operation, answer in answers:
        _result_types.adapter(_result_types.of(operation)).validate_json(answer, strict=True, extra="forbid")
        if operation.tool:
            jsonschema.validate(json.loads(answer), output.schema(operation))


@pytest.mark.quick
def test_the_tour_meets_every_command():
    met = {
        tour.name_of(words) for words in tour.commands(tour.WORK + tour.READING + tour.REST + tour.ON_A_FORGE) if words
    }
    assert {each.name for each in _operation.everything(PACKAGES)} - met == tour.LEFT_OUT


@pytest.mark.quick
def test_a_loss_and_a_new_demand_are_breaks_and_an_addition_is_none():
    old = {"tool a": {"x", "y:str", "z"}, "needed by tool a": {"x"}, "tool b": set()}
    assert surface.breaks(old, old | {"tool a": {"x", "y:str", "z:str", "new"}, "needed by tool a": set()}) == []
    assert surface.breaks(old, {"tool a": {"x", "y:number", "z"}, "needed by tool a": {"x", "z"}}) == [
        "tool a has lost y:str",
        "tool b is gone",
        "z is now needed by tool a",
    ]
