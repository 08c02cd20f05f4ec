"""Deciding on work and on missions, in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.console import HOSTILE, click, opened, press, visit
from support.web import serving

pytestmark = pytest.mark.real


def test_a_question_is_answered_from_the_inbox(page, meridian, agent):
    meridian.write("question", HOSTILE)
    meridian.run("-m", agent, "-p", "$ meridian ask - < question")
    page.locator(".row").click()
    expect(page.locator(".callout").first).to_contain_text(HOSTILE)
    page.get_by_label("Answer p1").fill("Leave it.")
    click(page, "Answer", "h1:has-text('p2')")
    assert meridian.wait("p2")["continues"] == "p1"


def test_work_is_started_commented_on_and_merged_as_it_was_seen(meridian, agent, page):
    press(page, "n", "dialog")
    page.keyboard.insert_text("Add a greeting\n$ printf 'a = 1\\nb = 2\\n' > hi.py; echo '**Added** it'")
    page.get_by_label("must pass").fill("grep b hi.py")
    page.get_by_label("worktree").check()
    page.reload()
    click(page, "New spawn", "dialog >> text=Clear the draft")
    page.get_by_label("Limit in USD").fill("2.5")
    page.get_by_label("Model").fill("sonet")
    press(page, "Control+Enter", "dialog >> text=sonet")
    page.get_by_label("Model").fill(agent)
    press(page, "Enter", ".pill.succeeded")
    expect(page.locator(".prose strong")).to_have_text("Added")
    expect(page.locator(".evidence")).to_contain_text("grep b hi.py")
    diff, evidence = (page.locator(each).bounding_box() for each in (".file", ".evidence"))
    assert diff["x"] + diff["width"] <= evidence["x"]

    for line, text in ((2, "Name it better"), (1, "Is this used?")):
        page.get_by_label(f"Comment on line {line}").click()
        page.keyboard.type(text)
    press(page, "Escape", "text=2 comments")
    press(page, "t", ".said.user >> text=Add a greeting")
    press(page, "d", ".comment")
    expect(page.locator(".comment textarea").first).to_have_value("Is this used?")
    page.get_by_label("Give p1 a further task").fill("$ seq 2000 > many.txt")
    click(page, "Continue", "h1 >> text=p2")
    click(page, "Show more", ".line.added >> text='2000'")
    told = meridian("spawn", "log", "p2", "-n", "0").stdout
    assert "hi.py:1\n> a = 1\nIs this used?\n\nhi.py:2\n> b = 2\nName it better" in told
    expect(page.locator(".path")).to_have_text(["hi.py", "many.txt"])

    with open(f"{meridian.show('p2')['worktree']}/unseen.txt", "w") as file:
        file.write("Nobody has looked at this\n")
    press(page, "m", "dialog >> text=Merge p2 into main?")
    expect(page.locator(".paths li")).to_have_text(["hi.py new", "many.txt new"])
    press(page, "Control+Enter", "dialog >> text=the work has changed")
    click(page, "Back", ".path >> text=unseen.txt")
    assert not (meridian.root / "hi.py").exists()
    press(page, "m", "dialog >> text=unseen.txt")
    press(page, "Control+Enter", ".toast >> text=Merged p2 into main")
    assert (meridian.root / "unseen.txt").exists()
    expect(page.locator(".heading .pill.quiet")).to_have_text("merged")
    expect(page.locator(".heading button")).to_have_count(0)
    expect(page.locator(".row").last).to_contain_text("continued by p2")


def test_a_conflict_leads_to_sync_and_work_is_discarded_or_dismissed(meridian, agent, web, page):
    big = "seq 400000 > big.txt; echo last > z.txt"
    web.run(prompt=f"$ echo theirs > a.txt; {big}", model=agent, worktree=True)
    meridian.write("a.txt", "ours\n")
    meridian.git("add", "a.txt")
    meridian.git("commit", "-m", "Add a")
    page.locator(".row").click()
    expect(page.locator(".path")).to_have_text(["a.txt", "big.txt", "z.txt"])
    page.locator(".path", has_text="big.txt").click()
    expect(page.get_by_role("button", name="Show more (398,501 lines left)")).to_be_attached()
    click(page, "Merge", "dialog >> text=It conflicts with main")
    click(page, "Merge p1", "dialog .complaint a >> text=Sync p1")
    expect(page.locator("dialog")).not_to_contain_text("meridian spawn")
    page.keyboard.press("Escape")
    click(page, "Sync", "dialog")
    click(page, "Sync p1", "h1 >> text=p2")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.get_by_role("button", name="Dismiss").dblclick()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert len(posts) == 1
    click(page, "Discard", "dialog")
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    visit(page, "inbox/p2", ".detail:not([inert]) h1 >> text=p2")
    click(page, "Discard", "dialog")
    click(page, "Discard p2", ".heading .pill >> text=discarded")
    assert meridian.git("branch", "--list", "meridian/*") == ""


def test_a_pull_request_is_opened_mended_and_merged(browser, meridian, agent, github):
    github.attach(meridian)
    with serving(meridian) as web, opened(browser, web) as page:
        web.run(prompt="$ echo hello > hi.txt", model=agent, worktree=True)
        refused = web.client.post("/api/pulls/p1/open", json={"seen": "other work"})
        assert (refused.status_code, github.pulls()) == (409, [])
        page.locator(".row").click()
        click(page, "Pull request", "dialog >> text=hi.txt")
        click(page, "Push p1", ".toast >> text=Opened pull request")
        expect(page.locator(".facts a[target]")).to_have_attribute("href", meridian.show("p1")["pull_url"])
        click(page, "Mend", "dialog")
        click(page, "Mend p1", ".toast >> text=open; nothing needed mending")
        github.set_ci(1, "failure")
        click(page, "Mend", "dialog")
        page.get_by_label("Most rounds").fill("0")
        click(page, "Mend p1", "dialog .complaint >> text=its limit of 0 rounds")
        page.keyboard.press("Escape")
        github.set_ci(1, "success")
        click(page, "Merge pull request", "dialog >> text=hi.txt")
        click(page, "Merge p1", "text=Merged on the forge")
        assert github.read("main", "hi.txt") == "hello\n"


def test_a_mission_is_noted_cancelled_resumed_and_merged(meridian, agent, web, page):
    slow = f"$ [ -e {meridian.home}/go ] || sleep 300"
    tasks = [{"id": "base", "prompt": "$ echo > a"}, {"id": "slow", "prompt": slow, "after": ["base"]}]
    web.post("/missions", plan={"goal": "Two steps", "model": agent, "max_cost": 5, "task": tasks})
    visit(page, "missions/m1/graph", ".node.running >> text=slow")
    press(page, "o", "textarea")
    page.get_by_label("Leave a note").fill("Mind the gap")

    plan = 'goal = "One step"\n[[task]]\nid = "only"\nprompt = "Do it"'
    click(page, "New mission", "dialog")
    page.keyboard.type("One step")
    page.get_by_label("Model").fill(meridian.harness("planner", f"echo '```toml\n{plan}\n```'"))
    page.get_by_label("must pass").fill("true")
    click(page, "Start", ".task:has(.succeeded) >> text=only")
    visit(page, "missions/m2/notes", "text=No notes yet")
    expect(page.get_by_label("tasks of m2")).to_have_value("")
    page.locator(".row", has_text="Two steps").click()
    expect(page.get_by_label("tasks of m1")).to_have_value("Mind the gap")
    click(page, "Add", ".callout >> text=Mind the gap")
    assert [len(web.get(f"/missions/{each}/notes")["notes"]) for each in ("m1", "m2")] == [1, 0]

    press(page, "x", "dialog")
    press(page, "Control+Enter", ".heading .pill.cancelled")
    (meridian.home / "go").touch()
    click(page, "Resume", "dialog")
    page.get_by_label("Limit in USD").fill("7.5")
    click(page, "Resume m1", ".pill.succeeded")
    assert web.get("/missions/m1/plan")["keys"]["max_cost"] == 7.5

    press(page, "d", ".line.added")
    page.get_by_label("Comment on line 1").click()
    page.keyboard.type("Say more")
    page.get_by_label("Ask m1 for changes").fill("$ echo more >> a")
    click(page, "Run", ".line.added >> text=more")
    expect(page.locator(".heading .pill.succeeded")).to_be_visible()
    assert web.get("/missions/m1/plan")["tasks"][-1]["prompt"].endswith("a:1\n> \nSay more")
    click(page, "Merge", "dialog .paths >> text=a")
    click(page, "Merge m1", ".toast >> text=Merged m1 into main")
    assert (meridian.root / "a").read_text() == "\nmore\n"


def test_a_missions_diff_stands_beside_the_proof_of_its_tasks(meridian, agent, web, page):
    meridian.write("test_a.sh", "grep new a.py\n")
    meridian.git("add", ".")
    meridian.git("commit", "-m", "Add a test")
    tasks = [
        {"id": "fix", "prompt": "$ echo new > a.py", "checks": ["sh test_a.sh"]},
        {"id": "other", "prompt": "$ echo x > b.py"},
        {"id": "broken", "prompt": "$ false"},
    ]
    plan = {"goal": "Three", "model": agent, "checks": ["test -d ."], "proof": "report", "task": tasks}
    web.post("/missions", plan=plan)
    web.post("/missions/m1/wait")
    visit(page, "missions/m1/diff", ".line.added")
    expect(page.locator(".callout", has_text="lacks 1 task")).to_contain_text("broken")
    own, of_tasks = page.locator("aside.evidence > section").all()
    expect(own).to_contain_text("test -d .Runs when you merge")
    expect(of_tasks.locator("summary")).to_have_text(["other unproven", "fix proven"])
    expect(of_tasks.locator("details").last.locator("strong")).to_have_text("fixed")
    diff, evidence = page.locator(".file").first.bounding_box(), own.bounding_box()
    assert diff["x"] + diff["width"] <= evidence["x"]

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".pane").bounding_box()["y"] < 200
    page.get_by_text("Details").click()
    expect(page.locator(".facts")).to_be_visible()


def test_a_mission_that_has_spent_its_budget_is_resumed_with_a_larger_one(browser, meridian, model_server):
    tasks = [{"id": "a", "prompt": "SAY: done"}, {"id": "b", "prompt": "SAY: done", "after": ["a"]}]
    plan = {"goal": "Two", "model": meridian.use("worker", model_server), "max_tokens": 100, "task": tasks}
    with serving(meridian) as web, opened(browser, web) as page:
        web.post("/missions", plan=plan)
        spent = web.post("/missions/m1/wait")["tokens"]
        visit(page, "inbox/m1", ".callout >> text=Stopped: budget")
        click(page, "Resume", "dialog")
        limit = page.get_by_label("Limit in tokens")
        expect(limit).to_have_value(str(2 * spent))
        limit.fill("")
        click(page, "Resume m1", "dialog .complaint >> text=--max-tokens is “Limit in tokens”")
        limit.fill("5000")
        click(page, "Resume m1", ".heading .pill.succeeded")


def test_a_mission_of_200_tasks_is_read_searched_and_edited(agent, web, page):
    def name(number):
        return f"move-the-module-number-{number}-to-the-new-interface"

    tasks = [{"id": name(n), "prompt": f"Move module{n}x", "after": [name((n - 1) // 3)]} for n in range(1, 200)]
    web.post("/missions", plan={"goal": "Move", "model": agent, "task": [*tasks, {"id": name(0), "prompt": "$ false"}]})
    web.post("/missions/m1/wait")
    page.locator(".row").click()
    expect(page.locator(".task")).to_have_count(200)
    expect(page.locator(".task-id").first).to_have_text(name(0))
    press(page, "g", ".node")
    expect(page.locator(".node.failed")).to_be_in_viewport()
    expect(page.locator(".mark")).to_have_count(200)
    expect(page.locator(".node")).to_have_count(4)
    page.locator(".mark").last.click()
    expect(page.locator(".node[aria-current]")).to_contain_text(name(199))
    click(page, "Draw all 200", "text=All tasks, centred on")
    expect(page.locator(".node", has_text=name(199))).to_be_in_viewport()
    page.locator(".node.failed").scroll_into_view_if_needed()
    press(page, "o", "text=No notes yet")
    press(page, "g", ".node")
    expect(page.locator(".node.failed")).to_be_in_viewport()
    assert page.locator(".node .row-title").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".graph")).to_be_in_viewport(ratio=0.98)

    press(page, "t", ".task")
    page.get_by_label("Search the tasks").fill("module150x")
    expect(page.locator(".task-id")).to_have_text([name(150)])
    page.reload()
    expect(page.locator(".task-id")).to_have_text([name(150)])
    page.locator(".task summary").click()
    click(page, "Edit", "dialog")
    page.get_by_role("textbox", name="Task", exact=True).fill("Move module150x with care")
    web.post("/missions/m1/plan", task_id=name(199), drop=True)
    click(page, "Save", "dialog >> text=has changed since it was shown")
    click(page, "Back", ".choices >> text=All 199")
    click(page, "Edit", "dialog >> text=Clear the draft")
    click(page, "Save", ".task-body >> text=with care")
    click(page, "Add a task", "dialog")
    page.keyboard.type("last")
    page.get_by_role("textbox", name="Task", exact=True).fill("Check module150x")
    page.get_by_label("After these").fill(name(150))
    press(page, "Control+Enter", ".task-id >> text='last'")
    planned = web.get("/missions/m1/plan")["tasks"]
    assert (len(planned), planned[-1]) == (200, {"id": "last", "prompt": "Check module150x", "after": [name(150)]})
