import re
from pathlib import Path

import pytest

from meridian.cli.parse import PACKAGES
from meridian.ops import _operation
from support import REPOSITORY, manual, reference

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_reference_is_current(page):
    assert (REPOSITORY / page).read_text() == reference.PAGES[page](), "Run scripts/reference."


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = manual.links(page)
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links if anchor and anchor not in manual.anchors(path)] == []


@pytest.mark.parametrize("contents", ["README.md", "docs/README.md"])
def test_the_readme_and_the_index_lead_to_every_page(contents):
    linked = {REPOSITORY / contents, *(path for path, _ in manual.links(REPOSITORY / contents))}
    assert [page.name for page in (REPOSITORY / "docs").rglob("*.md") if page not in linked] == []


def test_every_page_that_a_file_names_exists():
    folders = ("src", "scripts", "benchmarks", "tests", "agents", "skills", "custom_components", ".meridian.example")
    files = [path for folder in folders for path in (REPOSITORY / folder).rglob("*") if path.is_file()]
    files += [*REPOSITORY.glob("*.md"), REPOSITORY / "pyproject.toml"]
    page_names = {page.name for page in (REPOSITORY / "docs").rglob("*.*")}
    wrong = []
    for file in (each for each in files if each.suffix in ("", ".py", ".sh", ".js", ".md", ".toml", ".json")):
        for path in re.findall(r"(?<![\w/])docs/[\w/-]+\.(?:md|png)", file.read_text(errors="replace")):
            # Tests and examples also make up paths in a user's project.
            could_be_made_up = file.is_relative_to(REPOSITORY / "tests") or file.suffix == ".toml"
            is_ours = Path(path).name in page_names or not could_be_made_up
            if is_ours and not (REPOSITORY / path).exists():
                wrong.append((str(file.relative_to(REPOSITORY)), path))
    assert wrong == []


def test_every_command_has_help(meridian):
    assert [each.name for each in _operation.everything(PACKAGES) if not each.summary] == []
    assert "spawn wait" in meridian("--help").stdout
    assert "--idle-timeout TIME" in meridian("spawn", "--help").stdout
