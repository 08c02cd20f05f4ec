"""A report describes the whole work, although a later turn only mends it."""

import pytest

CHECK = ("--check", "test -e mended")


def mender(meridian, say="echo"):
    script = f"if [ -e work ]; then touch mended; {say} 'Fixed it.'; else touch work; {say} 'Added login.'; fi"
    return meridian.harness("mender", script)


@pytest.mark.parametrize("say", ["echo", "meridian report create"])
def test_a_retrys_reply_is_added_to_the_report(meridian, say):
    shown = meridian.run("-m", mender(meridian, say), "-p", "x", *CHECK, "--retries", "1")
    assert (shown["status"], shown["report_body"]) == ("succeeded", "Added login.\n\nFixed it.")


def test_a_continue_that_mends_keeps_the_report_and_one_with_a_further_task_does_not(meridian):
    assert meridian.run("-m", mender(meridian), "-p", "x", *CHECK, "--retries", "0")["failure_reason"] == "checks"
    assert meridian.run("--continue", "p1", "-p", "Mend it")["report_body"] == "Added login.\n\nFixed it."
    assert meridian.run("--continue", "p2", "-p", "More")["report_body"] == "Fixed it."


def test_a_reply_that_is_given_again_is_not_added_again(meridian):
    shown = meridian.run("-m", mender(meridian), "-p", "x", "--check", "false", "--retries", "2")
    assert (len(shown["attempts"]), shown["report_body"]) == (3, "Added login.\n\nFixed it.")
