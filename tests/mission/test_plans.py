import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.errors import MeridianError
from meridian.mission import extraction, plan, planner
from meridian.store.project import find_project
from support import program

A = '[[task]]\nid = "a"\nprompt = "x"\n'
B = '[[task]]\nid = "b"\nprompt = "y"\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (A + B + A, ["plan.toml:8: duplicate task id 'a'", "plan.toml:2"]),
        (A + 'after = ["b"]\n' + B + 'after = "a"', ["plan.toml:4", "cycle: a after b after a"]),
        (A + 'after = ["a"]', ["cycle: a after a"]),
        (A + B + 'after = ["aa"]', ["plan.toml:7", "unknown task 'aa'", "Did you mean a?"]),
        (A + B + 'modle = "x"', ["plan.toml:7: unknown key 'modle'", "Did you mean model?"]),
        ('[[task]]\nid = 1\nprompt = """\n[[task]]\nretries = 1\n"""\nretries = "2"', ["plan.toml:7: 'retries' must"]),
        (A + 'depends_on = ["a"]', ["Did you mean after?"]),
        (A + "parallel = 2", ["plan.toml:4", "move it above"]),
        (A + 'sandbox = "full-access"', ["unknown key 'sandbox'"]),
        ("parallel = 0\n" + A, ["plan.toml:1", "at least 1"]),
        ('goal = "g"\n' + A.replace("task", "tasks"), ["plan.toml:2", "Did you mean task?"]),
        (A.replace("[[task]]", "[task]"), ["plan.toml:1", "[[task]]"]),
        (A + '[[task]]\nid = "b"', ["plan.toml:4: this task has no prompt"]),
        ("", ["there are no tasks"]),
        (A + "after = [a]", ["plan.toml:4: not valid TOML"]),
    ],
)
def test_a_wrong_plan_is_refused_with_its_line(tmp_path, text, expected):
    (path := tmp_path / "plan.toml").write_text(text)
    with pytest.raises(MeridianError) as refused:
        plan.parse(*plan.load(path))
    assert [words for words in expected if words not in str(refused.value)] == [], refused.value


def test_keys_at_the_top_are_defaults_but_the_budget_is_the_missions():
    text = 'model = "m"\nchecks = "c"\nmax_cost = 2\npriority = 3\n' + A + B + 'model = "n"\nchecks = []\nmax_cost = 1'
    parsed = plan.parse(tomllib.loads(text))
    assert (parsed.checks, parsed.max_cost, parsed.tasks[0].priority) == (("c",), 2, 3)
    assert parsed.tasks[0].options == {"model": "m", "checks": ("c",)}
    assert parsed.tasks[1].options == {"model": "n", "checks": (), "max_cost": 1}


def test_the_longest_chain_starts_first_among_equals():
    tasks = [
        plan.Task("alone", ""),
        plan.Task("head", ""),
        plan.Task("tail", "", ["head"]),
        plan.Task("top", "", (), 1),
    ]
    assert [task.id for task in plan.by_urgency(tasks)] == ["top", "head", "alone", "tail"]


KEYS = st.sampled_from(["id", "prompt", "after", "checks", "priority", "model", "parallel", "goal", "task"])
VALUES = st.recursive(
    st.sampled_from(["a", "b", "", 1, -1, True, 0.5, None]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)


@given(st.dictionaries(KEYS, VALUES, max_size=1), st.lists(st.dictionaries(KEYS, VALUES, max_size=2), max_size=3))
def test_any_document_is_refused_or_survives_being_written_out(top, tasks):
    document = {"task": [{"id": f"t{n}", "prompt": "x"} | task for n, task in enumerate(tasks)]} | top
    try:
        parsed = plan.parse(document)
    except MeridianError as error:
        assert error.next_step
    else:
        assert plan.parse(tomllib.loads(plan.to_toml(document))) == parsed


FENCED = '[[task]]\nid = "a"\nprompt = """Run:\n```sh\nmake\n```\n"""\n' + B


@pytest.mark.parametrize(
    "report",
    [
        A + B,
        f"Here it is.\n\n{A}\n{B}\nTell me what you think.",
        f"Assumed: x = 1.\n```toml\n{A}{B}```\nDone.",
        f"A draft:\n```toml\n{A}```\nBetter:\n~~~\n{A}{B}~~~\nThen:\n```sh\nX=1 make\n```",
        f"```toml\n{FENCED}```",
        f"Plan:\n{FENCED}",
        f"```\n{A}{B}",
        (A + B).replace("[[task]]", "[[tasks]]"),
        f"<think>\n```toml\n{B}{A}```\n</think>\n{A}{B}",
        f"parallel = 2 seems right. Plan: ```toml\n{A}{B.strip()}```",
        f"```toml\n[[task]]\nid = 'a'\nprompt = '''Show:\n```toml\n{B}```\n'''\n{B}```",
        'tasks = [{id = "a", prompt = "x"}, {id = "b", prompt = "y"}]',
        '[{"id": "a", "prompt": "x"}, {"id": "b", "prompt": "y"}]',
        'So:\n```json\n{"tasks": [{"id": "a", "prompt": "x", "model": null}, {"id": "b", "prompt": "y"},]}\n```',
    ],
)
def test_the_plan_is_found_in_a_report(report):
    assert [task["id"] for task in tomllib.loads(extraction.extract(report))["task"]] == ["a", "b"]


@pytest.mark.parametrize(
    "report",
    [
        f"First:\n```toml\n{A}```\nThen:\n```toml\n{B}```",
        f"Draft:\n```toml\n{A}```\nFinal:\n```toml\n{A}{B}after = [a]\n```",
        f"{A}{B}after: a\n\nThat is all.",
        '{"checks": [pytest], "tasks": [{"id": "a", "prompt": "x"}]}',
    ],
)
def test_a_part_of_a_plan_is_never_taken_for_the_whole(report):
    with pytest.raises((MeridianError, tomllib.TOMLDecodeError)):
        tomllib.loads(extraction.extract(report))


PIECES = ["```", "```toml", "~~~", "", "[[task]]", "[[tasks]]", 'id = "z"', "checks = []", "It's x = 1.", '"""', "{"]
LINES = st.lists(st.sampled_from(PIECES), max_size=6).map("\n".join)
PROSE = st.lists(st.sampled_from(["Here: a = b, it's so.", "", "# Plan", "```sh\nX=1 make\n```"])).map("\n".join)


@given(PROSE, st.lists(LINES, min_size=1, max_size=3), st.sampled_from(["", "```\nSo:\n```toml\n"]), PROSE)
def test_a_fenced_plan_is_read_whole_whatever_its_prompts_hold(before, prompts, gap, after):
    tasks = "".join(f"[[task]]\nid = 't{n}'\nprompt = '''\n{text}\n'''\n" for n, text in enumerate(prompts))
    found = extraction.extract(f"{before}\n```toml\nchecks = ['c']\n{gap}{tasks}```\n{after}")
    assert tomllib.loads(found) == tomllib.loads(f"checks = ['c']\n{tasks}")


def test_a_plan_may_be_one_long_chain_but_not_endless():
    tasks = [{"id": n, "prompt": "x", "after": [n - 1] * (n > 0)} for n in range(2001)]
    assert plan.by_urgency(plan.parse({"task": tasks[:-1]}).tasks)[0].id == "0"
    with pytest.raises(MeridianError, match="2,001 tasks are more than"):
        plan.parse({"task": tasks})


def test_a_model_that_cannot_run_is_refused_before_anything_starts(meridian):
    meridian.write("plan.toml", f'model = "{meridian.harness("fine", "true")}"\n{A}{B}fallback = ["sonet"]')
    refused = meridian("mission", "run", "plan.toml")
    assert refused.exit_code == 1
    assert "plan.toml:8: unknown model 'sonet'" in refused.stderr
    assert not meridian.state.exists()
    assert meridian.git("branch", "--list", "meridian/*") == ""


def test_a_planner_is_sent_back_with_the_error_and_its_plan_is_run(meridian, missions):
    valid = "```toml\n[[task]]\nid = 'a'\nprompt = '$ touch a'\n```"
    meridian.write("../valid", valid)
    meridian.write("../invalid", valid.replace("id =", "after = ['a']\nid ="))
    model = meridian.harness("plans", "if grep -q 'form a cycle'; then cat ../valid; else cat ../invalid; fi")
    flags = ("-p", "Make a", "-m", missions.model, "--planner", model, "--check", "test -e a")

    printed = tomllib.loads(meridian("mission", "run", *flags, "--plan-only").stdout)
    task = {"id": "a", "prompt": "$ touch a"}
    top = {"goal": "Make a", "model": missions.model, "checks": ["test -e a"], "proof": "intact"}
    assert printed == top | {"task": [task]}
    assert (meridian.show("p2")["sandbox"], meridian("mission", "list").stdout) == ("read-only", "No missions yet.\n")

    meridian("mission", "run", *flags)
    shown = missions.wait()
    assert (shown["status"], shown["grade"], missions.files()) == ("succeeded", "proven", ["a"])
    assert shown["report"].startswith("m1 succeeded: 1 of 1 tasks merged on meridian/m1 (1 proven)\n")
    assert "No change" in meridian("mission", "edit", "m1").stdout
    assert "Lowest grade of a task: proven." in meridian("mission", "merge", "m1").stdout


def test_a_planner_that_never_gives_a_plan_fails_the_mission(meridian, missions):
    meridian.env["MERIDIAN_OS_SANDBOX"] = "none"
    started = meridian("mission", "run", "-p", "Anything", "-m", meridian.harness("chatty", "echo OK")).json()
    assert "no OS sandbox" in started["warning"]
    shown = missions.wait()
    assert (shown["status"], shown["failure_reason"], shown["tasks"]) == ("failed", "no_plan", [])
    assert "in 3 tries: the reply holds no plan: 'OK'" in shown["report"]


@pytest.mark.real
def test_a_planners_checks_run_in_a_sandbox_and_the_users_do_not(meridian, missions):
    meridian.link(program("bwrap", system=True))
    meridian.configure('[checks]\ncommands = ["touch ~/mine"]')
    theirs = "touch ~/theirs; test -e a"
    meridian.write("../reply", f"checks = '{theirs}'\n[[task]]\nid = 'a'\nprompt = '$ touch a'\nchecks = ['{theirs} ']")
    model = meridian.harness("plans", "cat ../reply")
    meridian("mission", "run", "-p", "Make a", "-m", missions.model, "--planner", model)
    assert missions.wait()["status"] == "succeeded"
    assert meridian("mission", "merge", "m1").exit_code == 0
    assert [(meridian.home / name).exists() for name in ("theirs", "mine")] == [False, True]


def test_a_budget_that_cannot_be_counted_is_warned_of(meridian, missions):
    path = missions.plan(missions.task("a"))
    assert "--max-cost cannot count it" in meridian("mission", "run", path, "--max-cost", "1", "--plan-only").stderr
    assert meridian("mission", "run", path, "--plan-only").stderr == ""


@pytest.mark.parametrize(
    "line", ['race = ["sonet"]', 'reviewer = "sonet"', 'agent = "nobody"', 'skills = ["none"]', 'harness = "none"']
)
def test_a_refused_option_is_shown_at_its_own_line(meridian, line):
    meridian.write("plan.toml", f'model = "{meridian.harness("fine", "true")}"\n{A}\n{line}')
    assert "plan.toml:6: " in meridian("mission", "run", "plan.toml").stderr


def test_a_task_whose_check_cannot_start_fails_alone_and_says_what_to_do(meridian, missions):
    check = ["absent | cat"]
    shown = missions.run(
        missions.task("a", checks=check),
        missions.task("b", checks=check, preflight=False),
        missions.task("c", checks=check, no_preflight=True),
    )
    assert missions.statuses(shown) == {"a": "failed", "b": "succeeded", "c": "succeeded"}
    assert (shown["failure_reason"], sorted(missions.runs())) == ("setup", ["b", "c"])
    report = meridian("mission", "wait", "m1").stdout
    assert "a failed (setup)" in report
    assert "`preflight = false` in the plan" in report


@pytest.mark.parametrize(("asked", "given"), [(None, "intact"), ("off", "intact"), ("proven", "proven")])
def test_a_planner_cannot_choose_less_than_intact(meridian, monkeypatch, asked, given):
    monkeypatch.setenv("MERIDIAN_HOME", str(meridian.home / ".meridian"))
    document = {"task": [{"id": "a", "prompt": "p", "proof": "report"}]} | ({"proof": asked} if asked else {})
    (task,) = plan.parse(planner.with_proof(find_project(meridian.root), document)).tasks
    assert task.options["proof"] == given
