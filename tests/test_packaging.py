"""What an install must hold. `scripts/smoke` runs this on a wheel."""

import tomllib
from pathlib import Path

import pytest

import meridian
from support import REPOSITORY


@pytest.mark.smoke
def test_the_install_has_every_file_and_each_vendored_library_has_a_declared_licence():
    source, installed = REPOSITORY / "src/meridian", Path(meridian.__file__).parent
    files = [path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert [path for path in files if not (installed / path.relative_to(source)).is_file()] == []
    patterns = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["license-files"]
    licensed = {path.parent for pattern in patterns for path in REPOSITORY.glob(pattern)}
    assert licensed == {REPOSITORY, *(source / "web/console/vendor").iterdir()}
