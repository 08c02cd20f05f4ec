import re
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import pytest

from meridian.process import entry_points
from support import REPOSITORY


@pytest.mark.parametrize("program", get_args(entry_points.Program))
def test_each_program_is_a_module_that_can_be_run(program):
    spec = find_spec(entry_points.MODULES[program])
    if spec.submodule_search_locations:
        spec = find_spec(f"{spec.name}.__main__")
    assert 'if __name__ == "__main__":' in Path(spec.origin).read_text()


def test_no_other_code_starts_a_module_by_its_name():
    sources = (REPOSITORY / "src/meridian").rglob("*.py")
    assert [path.name for path in sources if re.search(r'"-m", "meridian\.', path.read_text())] == []
