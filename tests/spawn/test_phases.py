"""`show` says what a spawn is doing until it ends."""

from support import eventually


def gate(name):
    return f'touch "$HOME/in-{name}"; until [ -e "$HOME/past-{name}" ]; do sleep 0.05; done'


def test_each_phase_is_shown_in_turn(meridian):
    meridian.configure(f"[worktree]\nsetup = ['{gate('setup')}']")
    agent, reviewer = meridian.harness("agent", f"touch work; {gate('working')}"), meridian.harness("r", gate("review"))
    meridian.spawn("-m", agent, "-p", "x", "--worktree", "--check", gate("checks"), "--reviewer", reviewer, "--review")
    queued = meridian.spawn("-m", agent, "-p", "x", "--after", "p1")
    assert meridian.show(queued)["phase"] == "waiting"
    for phase in ("setup", "working", "checks", "review"):
        eventually((meridian.home / f"in-{phase}").exists)
        assert meridian.show("p1")["phase"] == phase
        assert f"\nPhase: {phase}\n" in meridian("spawn", "show", "p1").stdout
        (meridian.home / f"past-{phase}").touch()
    assert meridian.wait("p1")["phase"] is None
    assert "Phase:" not in meridian("spawn", "show", "p1").stdout
