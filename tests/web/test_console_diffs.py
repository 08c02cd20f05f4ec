"""Reading a diff and commenting on it, in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.console import click, press

pytestmark = pytest.mark.real

CHANGE = r"""
mv old.txt 'né 日本.txt'
printf 'one\ntwo\n' > dos.txt
printf 'a\n\nc' > gap.txt
printf 'x\r\n' > crlf.txt
printf '\0\1' > blob.bin
printf '%03000dEND\n' 0 > long.txt
mkdir many; for n in $(seq 200); do echo $n > many/$n; done
echo last > z.txt
"""
COLOURED_AS_CODE = """async excerpts => {
    const { colouredExcerpt } = await import("./lib/syntax.js");
    const isCode = ([language, text]) =>
        colouredExcerpt(text.split("\\n"), language).at(-1).some(node => node.className === "hljs-keyword");
    return excerpts.filter(isCode);
}"""
EXCERPTS = [
    ["py", '    the end of a docstring.\n    """\n    return 1'],
    ["py", '    the end of a docstring."""\n    return 1'],
    ["py", 'def f():\n    """\n    A whole one.\n    """\n    return 1'],
    ["py", 'text = r"""\nA string\n"""\nreturn 1'],
    ["js", " * a ` in a comment\n */\nreturn 1"],
]


def test_odd_files_are_readable_and_comments_follow_the_work(meridian, agent, web, page):
    for name, text in {"old.txt": b"kept\n" * 9, "dos.txt": b"one\r\ntwo\r\n", "gap.txt": b"a\n\nb\n"}.items():
        (meridian.root / name).write_bytes(text)
    meridian.git("config", "diff.suppressBlankEmpty", "true")
    meridian.git("add", "*.txt")
    meridian.git("commit", "-m", "Add files")
    web.run(prompt=f"Make odd files\n$ {meridian.script('change', CHANGE)}", model=agent, worktree=True)

    def file(path):
        return page.locator(f".file[data-path='{path}']")

    page.locator(".row", has_text="207 files, 209 lines").click()
    expect(page.locator(".diff-head")).to_contain_text("207 files +206 \N{MINUS SIGN}3")
    expect(file("né 日本.txt")).to_contain_text("was old.txt")
    expect(file("dos.txt").locator(".removed .code")).to_have_text(["oneCRLF", "twoCRLF"])
    expect(file("dos.txt").locator(".added .code")).to_have_text(["one", "two"])
    expect(file("crlf.txt").locator(".remark")).to_have_text("Its lines end in CRLF.")
    expect(file("gap.txt")).to_contain_text("No newline at end of file")
    file("blob.bin").click()
    expect(file("blob.bin")).to_contain_text("This file is binary.")
    assert page.evaluate(COLOURED_AS_CODE, EXCERPTS) == EXCERPTS
    expect(file("long.txt")).not_to_contain_text("END")
    click(page, "Show 2,003 more characters", ".line >> text=0END")

    file("gap.txt").get_by_label("Comment on line 1").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Keep this")
    page.keyboard.press("Escape")
    press(page, "f", "input:focus")
    page.keyboard.type("z.t")
    expect(page.locator(".file:visible")).to_have_count(1)
    click(page, "Open all", ".line >> text=last")
    file("z.txt").get_by_label("Comment on line 1").click()
    page.keyboard.type("Why?")
    page.get_by_label("Give p1 a further task").fill("Two things.")
    click(page, "Merge", "dialog >> text=You have not sent 2 comments")
    page.keyboard.press("Escape")

    web.post(f"/spawns/{web.post('/spawns/p1/sync')['spawn_id']}/wait")
    click(page, "Take it to p2", "h1 >> text=p2")
    expect(file("z.txt").locator("textarea")).to_have_value("Why?")
    click(page, "Continue", "h1:has-text('p3') >> text=Make odd files")
    meridian.wait("p3")
    assert (
        "Two things.\n\nComments on lines of your change:\n\n"
        "gap.txt:3 (a removed line, by its old number)\n> b\nKeep this\n\nz.txt:1\n> last\nWhy?"
    ) in meridian("spawn", "log", "p3", "-n", "0").stdout
