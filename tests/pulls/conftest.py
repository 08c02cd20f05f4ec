import pytest

from meridian.ops import _operation, _result_types

# It keeps both sides of each conflict, and runs the lines `DO: COMMAND` in the newest part of its prompt.
AGENT = r"""
new=$(awk '/^(Your work is in a pull request|You asked|Next:)/ {n = ""} {n = n $0 "\n"} END {printf "%s", n}')
for file in $(git grep -l '^<<<<<<< '); do sed -i '/^\(<<<<<<<\|=======\|>>>>>>>\)/d' "$file"; done
printf '%s\n' "$new" | sed -n 's/^.*DO: //p' | sh
"""


@pytest.fixture
def user(meridian):
    """The user, with a calculator that subtracts, and that agent as the default model."""
    meridian.env["MERIDIAN_DEFAULT_MODEL"] = meridian.harness("sh", AGENT)
    meridian.write("calc.py", "def add(a, b):\n    return a - b\n")
    meridian.write("NEWS", "1.0\n")
    meridian.write("check.sh", "python -B -c 'import calc; assert calc.add(1, 2) == 3'\n")
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Add a calculator")
    return meridian


@pytest.fixture
def typed(user):
    """Runs a command with --json, and holds its result to its type."""

    def run(name, *arguments, exit_code=0, **options):
        done = user(*name.split(), "--json", *arguments, **options)
        assert done.exit_code == exit_code, done
        adapter = _result_types.adapter(_result_types.of(_operation.find(name)))
        adapter.validate_json(done.stdout, strict=True, extra="forbid")
        return done.json()

    return run
