"""`meridian watch`."""

import pytest

from support.records import finished


@pytest.mark.real
def test_the_tree_follows_spawns_live_at_any_width(meridian, project, terminal):
    wide = terminal("watch", width=120, height=10)
    wide.sees("No spawns yet.")
    slow = meridian.harness("slow", "echo 'reading [b]files'; until [ -e go ]; do sleep 0.2; done; echo done")
    meridian.spawn("-m", slow, "-p", "Port the \x1b[31mparser")
    finished(project, parent_id="p1", desc="A child", status="failed", total_cost_usd=0.25)
    wide.sees("Port the parser > reading [b]files")
    screen = wide.sees("└ p2")
    assert "1 running · 1 failed · $0.2500" in screen and "slow:m" in screen

    narrow = terminal("watch", width=40, height=6)
    screen = narrow.sees("└ p2")
    assert "MODEL" not in screen and "A child" in screen
    (meridian.root / "go").touch()
    wide.sees("1 succeeded")
    for number in range(4):
        finished(project, desc=f"Later {number}")
    narrow.sees("1-3 of 6")
    narrow.press("End")
    assert "└ p2" in narrow.sees("4-6 of 6")
    narrow.press("q")
    assert "SPAWN" not in narrow.sees("[exit 0]")


def test_without_a_terminal_it_prints_once_and_keeps_ancestors(meridian, project):
    top = finished(project, prompt="The top task")
    for _ in range(3):
        finished(project, desc="Unrelated")
    finished(project, parent_id=top, desc="The latest")
    lines = meridian("watch", "--limit", "1").stdout.splitlines()
    assert [line[:4] for line in lines] == ["p1  ", "  p5"] and lines[0].endswith("The top task")
    assert [row["spawn_id"] for row in meridian("watch", "p1", "--json").json()["spawns"]] == ["p1", "p5"]
    assert "no spawn 'p9'" in meridian("watch", "p9").stderr
