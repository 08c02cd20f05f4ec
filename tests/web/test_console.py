"""The console, in real Chromium."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from meridian.records.facts import Check, Facts
from meridian.records.folder import Folder
from support import REPOSITORY
from support.browser import chromium
from support.records import finished
from support.scripted_model import scripted_model
from support.web import TOKEN, serving

pytestmark = pytest.mark.real
expect.set_options(timeout=120_000)

HOSTILE = '<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script> [link](javascript:void(0))'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, server, token=TOKEN):
    """A page that must raise no error, break no rule of its policy, and ask only its own server."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(120_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda m: m.type != "error" or "Failed to load" in m.text or faults.append(m.text))
        page.on("request", lambda r: (r.url.startswith(server.url) and "token" not in r.url) or faults.append(r.url))
        page.goto(server.url + (f"/#token={token}" if token else ""))
        yield page
        assert faults == []


@pytest.fixture
def page(browser, web):
    with opened(browser, web) as page:
        expect(page.get_by_text("No spawns yet")).to_be_visible()
        yield page


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator(then).first).to_be_visible()


def click(page, name, then):
    page.get_by_role("button", name=name).last.click()
    expect(page.locator(then).first).to_be_visible()


def test_a_question_is_shown_as_text_and_answered(page, web, meridian, agent):
    meridian.write("question", HOSTILE)
    meridian.run("-m", agent, "-p", "$ meridian ask - < question")
    page.goto(f"{web.url}/#/spawns/p1")
    expect(page.locator(".callout")).to_contain_text(HOSTILE)
    page.get_by_label("Answer p1").fill("Leave it.")
    click(page, "Answer", "h1:has-text('p2')")
    assert meridian.wait("p2")["continues"] == "p1"


def test_it_asks_for_the_token_and_keeps_it_out_of_the_address(browser, web):
    with opened(browser, web, token="wrong") as page:
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        assert "wrong" not in page.url
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Enter", "text=No spawns yet")
        page.reload()
        expect(page.get_by_text("No spawns yet")).to_be_visible()
        web.process.kill()
        expect(page.get_by_text("Server offline")).to_be_visible()


def test_a_spawn_is_started_read_and_merged_by_keyboard(meridian, agent, page):
    press(page, "n", "dialog")
    page.keyboard.type("Add a greeting\n$ echo hello > hi.txt; echo '**Added** it'")
    page.get_by_label("Model").fill("sonet")
    page.get_by_label("must pass").fill("grep hello hi.txt")
    page.get_by_label("worktree").check()
    press(page, "Control+Enter", "dialog >> text=sonet")
    page.get_by_label("Model").fill(agent)
    press(page, "Enter", ".pill.succeeded")
    expect(page.locator(".prose strong")).to_have_text("Added")
    press(page, "t", ".said.user >> text=Add a greeting")
    press(page, "c", ".verdicts >> text=grep hello hi.txt")
    press(page, "d", ".line.added >> text=hello")
    press(page, "m", "dialog")
    press(page, "Enter", ".toast >> text=Merged p1 into main")
    assert (meridian.root / "hi.txt").read_text() == "hello\n"
    page.get_by_label("Give p1 a further task").fill("$ seq 2000 > many.txt")
    click(page, "Continue", "h1 >> text=p2")
    expect(page.locator(".pill.succeeded")).to_be_visible()
    page.get_by_role("link", name="Diff").click()
    click(page, "Show more", ".line.added >> text='2000'")
    press(page, "2", ".lane .bar.succeeded")


def test_the_tree_is_live_and_a_spawn_can_be_steered_and_cancelled(meridian, agent, page):
    meridian.spawn("-m", agent, "-p", f"Lead\n$ meridian spawn -m {agent} --desc Helper -p '$ sleep 300'; sleep 300")
    expect(page.locator(".row-title")).to_have_text(["p1 Lead", "p2 Helper"])
    parent, child = (page.locator(".row .status-icon").nth(at).bounding_box()["x"] for at in (0, 1))
    assert child > parent
    press(page, "j", "h1 >> text=Lead")
    press(page, "s", "textarea:focus")
    page.keyboard.type("Try the other way")
    meridian("spawn", "cancel", "p2")
    expect(page.locator(".row .status-icon.cancelled")).to_be_visible()
    expect(page.locator("textarea:focus")).to_have_value("Try the other way")
    press(page, "Enter", ".toast >> text=Message queued")
    page.keyboard.press("Escape")
    press(page, "x", "dialog")
    press(page, "Enter", ".pill.cancelled")
    assert meridian.show("p1")["undelivered"] == ["Try the other way"]


def test_what_agents_wrote_stays_text(project, page):
    finished(project, f"# {HOSTILE}\n- {HOSTILE}", prompt=HOSTILE, desc=HOSTILE, model=HOSTILE, kind="chat")
    folder = Folder.of(project, "p1")
    folder.diff.write_text(f"diff --git a/{HOSTILE} b/{HOSTILE}\n@@ -0,0 +1 @@\n+{HOSTILE}\u202e\n")
    folder.add_facts(Facts(changed_files=[HOSTILE], checks=[Check(HOSTILE, passed=False)]))
    places = {
        "spawns/p1/report": ".prose",
        "spawns/p1/transcript": ".said",
        "spawns/p1/checks": ".verdicts",
        "spawns/p1/diff": ".line.added:has-text('u202e')",
        "timeline": ".lane",
        "chat/p1": ".thread",
        "search?q=onerror": ".result",
    }
    for place, selector in places.items():
        page.evaluate("place => location.hash = `#/${place}`", place)
        expect(page.locator(selector).first).to_contain_text('onerror="window.ran = 1"')
        assert page.locator("main img, main script, a[href^=javascript]").count() == 0
    assert page.evaluate("window.ran") is None


BEHIND_A_TASK = """edges => edges.some((edge) => {
    const { left, top } = edge.ownerSVGElement.getBoundingClientRect();
    const along = [0.2, 0.5, 0.8].map((part) => edge.getPointAtLength(part * edge.getTotalLength()));
    return along.some(({ x, y }) => document.elementFromPoint(left + x, top + y).closest(".node"));
})"""


def test_a_mission_is_drawn_as_a_graph_noted_cancelled_resumed_and_merged(meridian, agent, web, page):
    slow = f"$ [ -e {meridian.home}/go ] || sleep 300"
    tasks = [{"id": "base", "prompt": "$ echo > a"}, {"id": "slow", "prompt": slow, "after": ["base"]}]
    tasks.append({"id": "last", "prompt": "$ true", "after": ["base", "slow"]})
    web.post("/missions", plan={"goal": "Three steps", "model": agent, "task": tasks})
    press(page, "3", ".node.running >> text=slow")
    expect(page.locator(".node .row-title")).to_have_text(["base", "slow", "last"])
    lefts = [node.bounding_box()["x"] for node in page.locator(".node").all()]
    assert (lefts, page.locator(".edge").count()) == (sorted(set(lefts)), 4)
    assert not page.locator(".edge").evaluate_all(BEHIND_A_TASK)
    page.get_by_label("Leave a note").fill("Mind the gap")
    click(page, "Add", ".callout >> text=Mind the gap")
    press(page, "x", "dialog")
    press(page, "Enter", "button >> text=Resume")
    (meridian.home / "go").touch()
    click(page, "Resume", ".pill.succeeded")
    click(page, "Merge", "dialog")
    click(page, "Merge m1", ".toast >> text=Merged m1 into main")
    assert (meridian.root / "a").exists()


def test_a_mission_is_started_from_a_goal(meridian, page):
    plan = 'goal = "One step"\n[[task]]\nid = "only"\nprompt = "Do it"'
    model = meridian.harness("planner", f"echo '```toml\n{plan}\n```'")
    press(page, "3", "text=No missions yet")
    click(page, "New mission", "dialog")
    click(page, "Back", "text=No missions yet")
    press(page, "n", "dialog")
    page.keyboard.type("One step")
    page.get_by_label("Model").fill(model)
    page.get_by_label("must pass").fill("true")
    click(page, "Start", ".node.succeeded >> text=only")


def test_a_chat_shows_its_plan_and_asks_before_a_change(browser, meridian):
    meridian.configure('[worker]\nplanner = "rules"')
    with scripted_model() as model:
        name = meridian.use("worker", model)
        model.replies += [("write_file", {"path": "a.txt", "content": "first\n"}), "Half.", "All done.", "Welcome."]
        with serving(meridian) as web, opened(browser, web) as page:
            page.get_by_role("link", name="Chat").click()
            page.get_by_label("Model").fill(name)
            page.get_by_label("Message").fill("1. Write a.txt\n2. Update the manual")
            press(page, "Enter", ".thread .approval >> text=write_file")
            expect(page.locator(".plan li")).to_have_text(["Write a.txt", "Update the manual"])
            page.keyboard.press("Escape")
            press(page, "a", ".approval:focus")
            assert not (meridian.root / "a.txt").exists()
            page.get_by_role("button", name="Allow").click()
            expect(page.locator(".pill.succeeded")).to_be_visible()
            expect(page.locator(".plan")).to_contain_text("2 of 2 done")
            expect(page.locator(".call .line.added")).to_contain_text("first")
            page.get_by_label("Message").fill("Thanks")
            press(page, "Enter", ".said.assistant >> text=Welcome.")
            expect(page.locator(".row")).to_have_count(1)
            page.keyboard.press("Escape")
            assert "Write a.txt" in json.dumps(model.requests[-1])
            expect(page.locator(".pill.succeeded")).to_be_visible()

            model.replies += [("run_command", {"command": f"touch {name}"}) for name in "bc"]
            page.get_by_label("Message").fill("More")
            click(page, "Send", ".approval >> text=touch b")
            click(page, "Deny", ".approval >> text=touch c")
            expect(page.locator(".call.failed")).to_contain_text("touch b")
            click(page, "Stop", ".pill.cancelled")
            assert not any((meridian.root / name).exists() for name in "bc")
            press(page, "e", "text=No sessions yet")
            click(page, "Restore", ".row")
            click(page, "New chat", "text=Talk to the worker")


def test_a_long_history_comes_a_page_at_a_time(browser, meridian):
    subprocess.run([sys.executable, REPOSITORY / "benchmarks/past.py", meridian.root, "250"], check=True)
    with serving(meridian) as web, opened(browser, web) as page:
        expect(page.locator(".row")).to_have_count(100)
        page.get_by_role("link", name="Older").click()
        expect(page.locator(".row").first).to_contain_text("p150")
        page.get_by_role("link", name="Failed", exact=True).click()
        expect(page.locator(".row")).to_have_count(25)
        press(page, "/", "input:focus")
        page.keyboard.type("p7")
        press(page, "Enter", "h1 >> text=task 7")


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
    page.locator(".row").click()
    expect(page.locator(".list")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "Escape", ".list")
