"""The console in real Chromium: its frame, its lists, chats and search."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from meridian.records import history
from meridian.records.facts import Check, Facts
from meridian.records.folder import Folder
from support import REPOSITORY
from support.console import HOSTILE, click, opened, press, visit
from support.records import finished
from support.scripted_model import scripted_model
from support.web import TOKEN, serving

pytestmark = pytest.mark.real


def test_it_asks_for_the_token_and_keeps_it_out_of_the_address(browser, web):
    with opened(browser, web, token="wrong") as page:
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        assert "wrong" not in page.url
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Enter", "text=Nothing needs you")
        page.reload()
        expect(page.get_by_text("Nothing needs you")).to_be_visible()

        visit(page, "chat/new", "textarea:focus")
        page.keyboard.type("Half")
        page.evaluate("sessionStorage.token = 'of an earlier run'")
        press(page, "Enter", ".toast >> text=What you typed is kept")
        expect(page.get_by_role("button", name="Enter the new token")).to_be_visible()
        page.keyboard.type(" a thought")
        click(page, "Enter the new token", "input:focus")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Enter", "textarea")
        web.process.kill()
        expect(page.get_by_text("Server offline")).to_be_visible()
        click(page, "Send", ".toast >> text=does not answer")
        expect(page.locator("textarea")).to_have_value("Half a thought")


def test_a_message_for_a_spawn_that_ends_meanwhile_is_kept_and_starts_nothing(meridian, agent, page):
    meridian.spawn("-m", agent, "-p", f"Lead\n$ meridian spawn -m {agent} --desc Helper -p '$ sleep 300'; sleep 300")
    press(page, "2", ".list[aria-label=Spawns]")
    expect(page.locator(".row-title")).to_have_text(["p1 Lead", "p2 Helper"])
    parent, child = (page.locator(".row .status-icon").nth(at).bounding_box()["x"] for at in (0, 1))
    assert child > parent
    press(page, "j", "h1 >> text=Lead")
    press(page, "s", "textarea:focus")
    sent = "Try the other way. " * 20 + "Then stop."
    page.keyboard.insert_text(sent)
    press(page, "Enter", ".unread >> text=Then stop.")
    expect(page.locator("textarea:focus")).to_have_value("")
    page.keyboard.type("And then")
    meridian("spawn", "cancel", "p1")
    expect(page.get_by_text("this box sends nothing")).to_be_visible()
    page.keyboard.type(" more\n")
    expect(page.locator("textarea:focus")).to_have_value("And then more")
    page.reload()
    click(page, "Make it a further task", "button >> text=Continue")
    click(page, "Put it back in the box", "textarea:focus")
    expect(page.get_by_label("Give p1 a further task")).to_have_value(f"And then more\n\n{sent}")
    assert len(meridian("spawn", "list", "--all", "--json").json()["spawns"]) == 2


def test_what_agents_wrote_stays_text(project, page):
    report = f"# {HOSTILE}\n- {HOSTILE}\n\n|a|\n|-|\n|{HOSTILE}|\n\n```html\n{HOSTILE}\n```\n![i](x)"
    finished(project, report, prompt=HOSTILE, desc=HOSTILE, model=HOSTILE, kind="chat", pull_url="javascript:void(0)")
    folder = Folder.of(project, "p1")
    name = f"{HOSTILE}.html"
    folder.diff.write_text(f"diff --git a/{name} b/{name}\n@@ -0,0 +1 @@\n+{HOSTILE}\u202e\n")
    folder.add_facts(Facts(changed_files=[name], checks=[Check(HOSTILE, passed=False)], warnings=[HOSTILE]))
    places = {
        "spawns/p1/report": ".prose pre:has(.hljs-name)",
        "spawns/p1/transcript": ".said",
        "spawns/p1/checks": ".verdicts",
        "spawns/p1/diff": ".line.added:has-text('u202e'):has(.hljs-name)",
        "timeline": ".lane",
        "chat/p1": ".thread .said",
        "search?q=onerror": ".result",
    }
    for place, selector in places.items():
        visit(page, place, selector)
        expect(page.locator(selector).first).to_contain_text('onerror="window.ran = 1"')
        assert page.locator("main img, main script, a[href^=javascript]").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_spawn_shows_each_warning_that_the_cli_prints(meridian, project, page):
    finished(project, "Done", input_tokens=5, output_tokens=5)
    lists = ("not_on_branch", "tests_touched", "skipped_checks", "denials", "undelivered", "warnings")
    Folder.of(project, "p1").add_facts(Facts(changed_files=[], **{key: [f"some/{key}"] for key in lists}))
    printed = meridian("spawn", "show", "p1").stdout
    visit(page, "spawns/p1", ".callout")
    for text in (*(f"some/{key}" for key in lists), "no file changed", "unknown"):
        assert text in printed
        expect(page.locator(".detail")).to_contain_text(text, ignore_case=True)
    expect(page.locator(".row-side")).to_contain_text("unknown")


def test_advice_leads_to_a_control_or_says_that_it_needs_a_terminal(project, page):
    shown = {
        "Run `meridian spawn sync p1` first.": "Sync p1 first.",
        "`meridian spawn --continue p1 --wait-quota 5h` waits": "--continue p1 --wait-quota 5h (in a terminal) waits",
        "Add --no-preflight.": "--no-preflight is for the command line only.",
        "Use `--worktree`.": "Here, --worktree is “Work in a worktree of its own” under New spawn.",
        "`pytest --lf` is slow": "pytest --lf is slow",
    }
    finished(project, "Done")
    Folder.of(project, "p1").add_facts(Facts(warnings=list(shown)))
    visit(page, "spawns/p1", ".callout")
    expect(page.locator(".callout .items p")).to_have_text([re.compile(f"{re.escape(end)}$") for end in shown.values()])


def test_the_page_that_is_being_left_takes_no_key(project, page):
    for _ in range(2):
        finished(project, "Done")
    visit(page, "spawns/p2", "h1 >> text=p2")
    held = []
    page.route("**/api/spawns/p1", lambda request: held.append(request))
    with page.expect_request("**/api/spawns/p1"):
        page.keyboard.press("j")
    page.keyboard.type("sh")
    expect(page.locator("textarea")).to_have_value("")
    page.unroute("**/api/spawns/p1")
    expect(page.locator(".detail:not([inert]) h1")).to_contain_text("p1")


def test_a_chat_shows_its_plan_and_asks_before_a_change(browser, meridian):
    meridian.configure('[worker]\nplanner = "rules"')
    with scripted_model() as model:
        name = meridian.use("worker", model)
        model.replies += [("write_file", {"path": "a.txt", "content": "first\n"}), "Half.", "All done.", "Welcome."]
        with serving(meridian) as web, opened(browser, web) as page:
            page.get_by_role("link", name="Chat").click()
            page.get_by_label("Model").fill(name)
            page.get_by_label("Message").fill("1. Write a.txt\n2. Update the manual")
            press(page, "Enter", ".approval >> text=write_file")
            expect(page.locator(".plan li")).to_have_text(["Write a.txt", "Update the manual"])
            page.keyboard.press("Escape")
            press(page, "a", ".approval:focus")
            page.keyboard.type("ex\n")
            assert not (meridian.root / "a.txt").exists()
            page.get_by_role("button", name="Allow").click()
            expect(page.locator(".pill.succeeded")).to_be_visible()
            assert web.get("/sessions/p1")["archived"] is False
            expect(page.locator(".plan")).to_contain_text("2 of 2 done")
            expect(page.locator(".call .line.added")).to_contain_text("first")
            page.get_by_label("Message").fill("Thanks")
            press(page, "Enter", ".said.assistant >> text=Welcome.")
            expect(page.locator(".row")).to_have_count(1)
            assert "Write a.txt" in json.dumps(model.requests[-1])
            expect(page.locator(".pill.succeeded")).to_be_visible()

            model.replies += [("run_command", {"command": f"touch {name}"}) for name in "bc"]
            page.get_by_label("Message").fill("More")
            click(page, "Send", ".approval >> text=touch b")
            [first] = web.get("/overview")["approvals"]
            click(page, "Deny", ".approval >> text=touch c")
            assert web.client.post("/api/spawns/p3/approvals", json={"seen": first["seen"]}).status_code == 404
            expect(page.locator(".call.failed")).to_contain_text("touch b")
            page.get_by_label("Message").fill("One more thing")
            click(page, "Send", ".unread >> text=One more thing")
            click(page, "Stop", ".callout:has-text('not delivered') >> text=One more thing")
            assert not any((meridian.root / name).exists() for name in "bc")
            click(page, "Archive", "text=No sessions yet")
            click(page, "Restore", ".row")
            click(page, "New chat", "text=Talk to the worker")


# Notes whether each Allow button could be pressed at the moment that its place was first another's.
WATCH_ALLOW = """() => {
    window.firstStates = new Map();
    new MutationObserver(() => {
        const card = document.querySelector(".approval");
        const command = card?.querySelector("pre").textContent;
        if (card && !firstStates.has(command)) firstStates.set(command, card.querySelector("button").disabled);
    }).observe(document.body, { childList: true, subtree: true });
}"""


def test_an_approval_never_takes_the_place_of_another_under_the_pointer(browser, meridian):
    with scripted_model() as model:
        name = meridian.use("worker", model)
        model.replies += [("run_command", {"command": f"touch {each}"}) for each in "ab"]
        with serving(meridian) as web, opened(browser, web) as page:
            page.evaluate(WATCH_ALLOW)
            for number in (1, 2):
                web.post("/chat", text="Go", model=name, approval="confirm")
                expect(page.locator(".approval")).to_have_count(number)
            expect(page.locator(".approval pre")).to_have_text(["command touch a", "command touch b"])
            web.post("/spawns/p1/cancel")
            expect(page.locator(".approval pre")).to_have_text(["command touch b"])
            assert page.evaluate("[...firstStates.values()]") == [True, True]


def test_paging_skips_no_spawn_and_keeps_the_place(browser, meridian):
    subprocess.run([sys.executable, REPOSITORY / "benchmarks/past.py", meridian.root, "250"], check=True)
    with serving(meridian) as web, opened(browser, web) as page:
        page.get_by_role("link", name="Timeline").click()
        listed = []
        for newest in (250, 150, 50):
            expect(page.locator(".lane .id").first).to_have_text(f"p{newest}")
            listed += page.locator(".lane .id").all_text_contents()
            if newest > 50:
                page.get_by_role("link", name="Older").click()
        assert listed == [f"p{number}" for number in range(250, 0, -1)]

        press(page, "2", ".row >> text=p250")
        page.locator(".row").last.click()
        expect(page.locator("h1")).to_contain_text("task 151")
        press(page, "j", ".row:focus >> text=p150")
        expect(page.locator(".row").first).to_be_in_viewport()
        page.go_back()
        expect(page.locator(".row:focus")).to_contain_text("p151")
        expect(page.locator(".row:focus")).to_be_in_viewport()
        page.get_by_role("link", name="Failed", exact=True).click()
        expect(page.locator(".row")).to_have_count(25)
        press(page, "/", "input:focus")
        page.keyboard.type("p7")
        press(page, "Enter", "h1 >> text=task 7")


def test_queueing_is_not_drawn_as_running_and_a_failure_has_its_date(project, page):
    project.prepare()
    ended = {"finished_at": "2025-03-01T12:10:00Z", "duration_secs": 60, "error": "checks"}
    history.journal(project).append(history.event("start", "p1", started_at="2025-03-01T12:00:00Z"))
    history.journal(project).append(history.event("finalize", "p1", status="failed", **ended))
    visit(page, "timeline", ".bar.failed")
    queued, ran = (page.locator(f".bar.{kind}").bounding_box()["width"] for kind in ("queued", "failed"))
    assert queued / ran == pytest.approx(9, rel=0.05)
    visit(page, "spawns", ".row:has-text('checks'):has-text('2025')")


def test_every_hit_leads_to_its_source(browser, meridian, project):
    meridian.env["HF_HUB_OFFLINE"] = "1"
    filler = "".join(f"Paragraph {number}.\n\n" for number in range(150))
    finished(project, f"{filler}The walrus was found.\n\n{filler}", prompt=f"{filler}Look for a narwhal.\n{filler}")
    meridian.write("sea.py", "x = 1\n" * 300 + "\n\ndef feed_dolphin():\n    return 'fish'\n")
    meridian("memory", "add", "An otter floats", "--spawn", "p1")
    with serving(meridian) as web, opened(browser, web) as page:
        page.get_by_role("link", name="Search").click()
        for source, word, found in (
            ("Reports", "walrus", ".detail mark"),
            ("Transcripts", "narwhal", ".detail .hit mark"),
            ("Code", "feed_dolphin", ".line.found:has-text('def')"),
            ("Memory", "otter", ".detail mark"),
        ):
            page.get_by_label("Search", exact=True).fill(word)
            page.get_by_role("link", name=source, exact=True).click()
            page.locator(".result", has_text=word).click()
            expect(page.locator(found)).to_contain_text(word)
            expect(page.locator(found)).to_be_in_viewport()
        page.locator(".facts").get_by_role("link", name="p1").click()
        expect(page.locator(".tabs")).to_be_visible()


def test_themes_the_legend_and_a_narrow_window(project, page):
    def brightness():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    page.emulate_media(color_scheme="dark")
    assert brightness() < 40
    page.keyboard.press("l")
    page.reload()
    expect(page.locator("header")).to_be_visible()
    assert brightness() > 230
    press(page, "?", "dialog >> text=Light or dark")
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 700})
    finished(project, "word" * 200, desc="long " * 40)
    press(page, "2", ".row")
    page.locator(".row").click()
    expect(page.locator(".list")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "Escape", ".list")
