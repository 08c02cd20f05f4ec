"""A repository's template for pull requests."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.forge import posting, templates

pytestmark = pytest.mark.quick
PARTS = templates.Parts("SUMMARY", "EVIDENCE", "Closes #7", "FOOTER")


@pytest.mark.parametrize(
    ("paths", "chosen"),
    [
        (["docs/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE.md"], 1),
        (["PULL_REQUEST_TEMPLATE"], 0),
        ([".github/pull_request_template.md", ".gitea/pull_request_template.md"], 1),
        ([".gitlab/merge_request_templates/Bug.md", ".gitlab/merge_request_templates/Default.md"], 1),
        ([".github/PULL_REQUEST_TEMPLATE/only.md"], 0),
        ([".github/PULL_REQUEST_TEMPLATE/bug.md", ".github/PULL_REQUEST_TEMPLATE/release.md"], None),
        (["vendor/x/.github/pull_request_template.md", "README.md"], None),
    ],
)
def test_where_it_is_found(paths, chosen):
    assert templates.find(lambda path: path, paths) == (None if chosen is None else paths[chosen])


def test_a_file_as_people_save_it():
    saved = "\ufeff---\r\nname: Change\r\nabout: x\r\n---\r\n## What\r\n"
    assert templates.find(lambda path: saved, ["pull_request_template.md"]) == "## What"


def test_without_a_template():
    assert templates.fill(None, PARTS) == "SUMMARY\n\n## Checks\n\nEVIDENCE\n\nCloses #7\n\nFOOTER"


def test_each_part_goes_under_the_heading_that_asks_for_it():
    template = (
        "<!--\n# Summary\nSay `Fixes #1`.\n-->\n## Type of change\n- [ ] Bug fix\n\n"
        "# Description\nPlease say what changed,\nand why.\n\nFixes # (issue)\n\n"
        "**How was this tested?**\n- [ ] By hand\n\nChecklist\n---\n- [ ] I added tests\n\n/label ~review"
    )
    assert templates.fill(template, PARTS).split("\n\n") == [
        "<!--\n# Summary\nSay `Refs #1`.\n-->",
        *("## Type of change", "- [ ] Bug fix"),
        *("# Description", "SUMMARY", "Closes #7"),
        *("**How was this tested?**", "EVIDENCE", "- [ ] By hand"),
        *("Checklist\n---", "- [ ] I added tests", "/label ~review", "FOOTER"),
    ]


def test_the_issue_has_its_own_heading_or_there_is_none():
    assert "## Related issue\n\nCloses #7\n" in templates.fill("## Related issue\n## Notes", PARTS)
    assert "#123" not in templates.fill("## What\nFixes #123", PARTS._replace(closes=""))


_LINES = [
    "## Summary",
    "## Tests",
    "## Issue",
    "**Why**",
    "Fixes #",
    "Closes #123",
    "<!--",
    "-->",
    "```",
    "",
    "- [ ] x",
]


@given(st.lists(st.sampled_from([*_LINES, "Please describe it", "Text", "---"]), max_size=10).map("\n".join))
def test_every_part_shows_once_in_any_template(template):
    body = templates.fill(template, PARTS)
    for part in PARTS:
        before, _ = body.split(part)
        assert before.rfind("<!--") <= before.rfind("-->")
        assert "<!--" in template or not posting.open_fence(before)
    assert "Closes #123" not in body and body.count("- [ ] x") == template.count("- [ ] x")
