import re

import pytest

from meridian.cli.parse import PACKAGES
from meridian.ops import _operation
from support import REPOSITORY, reference
from support.manual import PAGES

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_reference_is_current(page):
    assert (REPOSITORY / "docs" / page).read_text() == reference.PAGES[page](), "Run scripts/reference."


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in (REPOSITORY / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_every_command_has_help(meridian):
    assert [each.name for each in _operation.everything(PACKAGES) if not each.summary] == []
    assert "spawn wait" in meridian("--help").stdout
    assert "--idle-timeout TIME" in meridian("spawn", "--help").stdout
