"""Whatever is typed or sent gives checked values or a usage error."""

import json
import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meridian import schema
from meridian.cli.parse import PACKAGES, parse, spellings
from meridian.errors import UsageError
from meridian.ops import _operation

OPERATIONS = _operation.everything(PACKAGES)
FIELDS = [field for each in OPERATIONS for field in each.fields]
ODD = [
    "",
    "--",
    "---",
    "=",
    "-=",
    "-1",
    "-n5",
    "-n²",
    "--json=x",
    "--format",
    "nan",
    "1e999",
    "9" * 5000,
    "\udcff",
    "a=b",
]
TEXT = st.text(st.characters(exclude_characters="\0"), max_size=12).filter(lambda text: text != "-")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.sampled_from([*ODD, 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)


def values(field):
    low, high = field.arg.low or 0, field.arg.high or 1000 + (field.arg.low or 0)
    text = st.sampled_from(field.choices) if field.choices else TEXT
    return {
        "bool": st.just(field.default is not True),
        "int": st.integers(math.ceil(low), int(high)),
        "float": st.floats(low, high),
        "duration": st.sampled_from(["90s", "5m", "2"]),
        "list": st.lists(text, min_size=1, max_size=3).map(tuple),
        "map": st.dictionaries(st.sampled_from("AB"), TEXT, min_size=1),
        "str": text,
    }[field.kind]


def tokens(field, value):
    if field.kind == "bool":
        return spellings(field)[:1]
    flag = spellings(field)[-1]
    items = map("=".join, value.items()) if field.kind == "map" else value if field.kind == "list" else [value]
    return [f"{flag}={item}" for item in items]


@settings(max_examples=300)
@given(st.data())
def test_any_command_line_is_parsed_or_refused(data):
    operation = data.draw(st.sampled_from(OPERATIONS))
    flags = [flag for field in operation.fields for flag in spellings(field)]
    words = data.draw(st.lists(st.sampled_from([*flags, *ODD]) | TEXT, max_size=5))
    with suppress(UsageError):
        call = parse([*operation.name.split()[: data.draw(st.integers(0, 3))], *words])
        if call.operation and not call.options.get("help"):
            assert schema.check_all(call.operation.fields, call.arguments).keys() == call.arguments.keys()


@settings(max_examples=150)
@given(st.data())
def test_flags_arrive_as_they_were_typed_in_any_order(data):
    operation = data.draw(st.sampled_from(OPERATIONS))
    flagged = [field for field in operation.fields if spellings(field) not in ([], ["--"])]
    chosen = [field for field in data.draw(st.permutations(flagged)) if data.draw(st.booleans())]
    meant = {field.name: data.draw(values(field)) for field in chosen}
    typed = [token for field in chosen for token in tokens(field, meant[field.name])]
    assert parse([*operation.name.split(), "--help", *typed]).arguments == meant


@given(st.lists(TEXT | st.sampled_from(["--json", "--help", "-p", "--"])))
def test_all_after_two_dashes_goes_to_the_harness(words):
    call = parse(["spawn", "-p", "Go", "--", *words])
    assert (call.arguments, call.options) == ({"prompt": "Go", "passthrough_args": words}, {})


@settings(max_examples=400)
@given(st.sampled_from(FIELDS), JSON)
def test_any_json_is_refused_or_survives_being_sent_again(field, value):
    try:
        checked = schema.check(field, value, "it")
    except UsageError as error:
        assert error.cause.startswith("it") and error.next_step
    else:
        again = json.loads(json.dumps(checked, allow_nan=field.kind == "object"))
        assert json.dumps(schema.check(field, again, "it")) == json.dumps(checked)


@given(
    st.integers(0, 99), st.integers(0, 99), st.integers(0, 99), st.sampled_from(["{}h{}m{}s", "{} hours {} min {} sec"])
)
def test_the_parts_of_a_duration_add_up(hours, minutes, seconds, form):
    assert schema.seconds(form.format(hours, minutes, seconds)) == hours * 3600 + minutes * 60 + seconds


@pytest.mark.parametrize(
    ("value", "seconds"), [("2", 120), (0.5, 30), (1e-5, 0.0006), ("250ms", 0.25), (" 1.5H ", 5400)]
)
def test_durations(value, seconds):
    assert schema.seconds(value) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "value", ["", "m", "-5m", "1h-5m", "1h30", "5 months", "nan", "inf", "1 0", "1,5h", -1, math.nan]
)
def test_what_is_no_duration(value):
    with pytest.raises(UsageError, match="is not a duration"):
        schema.seconds(value)
