"""The useful part of a CI log. The logs here have the shapes that GitHub's and GitLab's runners write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.verify.ci_logs import useful_part

pytestmark = pytest.mark.quick


def actions_log(output):
    lines = [
        "Current runner version: '2.330.0'",
        *("##[group]Run actions/checkout@v4", "with:", "  fail-on-error: true", "##[endgroup]", "Syncing repository"),
        *("##[group]Run pytest", "\x1b[36;1mpytest\x1b[0m", "shell: /usr/bin/bash -e {0}", "##[endgroup]"),
        *output,
        "##[error]Process completed with exit code 1.",
        *("Post job cleanup.", "[command]/usr/bin/git version", "Cleaning up orphan processes"),
    ]
    return "\ufeff" + "".join(f"2026-07-08T08:46:03.6840361Z {line}\r\n" for line in lines)


def gitlab_log(output, stamped=False):
    def section(name, *lines):
        return [
            f"section_start:1787275933:{name}\r\x1b[0K{lines[0]}",
            *lines[1:],
            f"section_end:1787275934:{name}\r\x1b[0K",
        ]

    lines = [
        "\x1b[0KRunning with gitlab-runner 19.5.0\x1b[0;m",
        *section("prepare_executor", "\x1b[36;1mPreparing the executor\x1b[0;m", "Pulling docker image"),
        *section("step_script", "\x1b[32;1m$ pytest\x1b[0;m", *output),
        *section("cleanup_file_variables", "Cleaning up project directory"),
        "\x1b[31;1mERROR: Job failed: exit code 1\x1b[0;m",
    ]
    return "".join(f"2026-08-21T01:32:11.553862Z 01O {line}\n" if stamped else f"{line}\n" for line in lines)


def test_of_actions_only_the_failed_step_is_kept():
    log = actions_log(["##[group]tests/a.py", "\x1b[31mE   assert 1 == 2\x1b[0m", "##[endgroup]", "", "1 failed"])
    assert useful_part(log) == (
        "Run pytest\ntests/a.py\nE   assert 1 == 2\n\n1 failed\nerror: Process completed with exit code 1."
    )


@pytest.mark.parametrize("stamped", [False, True])
def test_of_gitlab_only_the_script_is_kept(stamped):
    log = gitlab_log(["Downloading 10%\rDownloading 100%", "E   assert 1 == 2"], stamped)
    log = log.replace("1 == 2", "1 =\n2026-08-21T01:32:11.553950Z 01O+= 2") if stamped else log
    assert useful_part(log).split("\n") == [
        *("$ pytest", "Downloading 100%", "E   assert 1 == 2", ""),
        "ERROR: Job failed: exit code 1",
    ]


def test_a_failure_before_the_script_and_a_log_of_another_shape():
    log = "section_start:1:get_sources\r\x1b[0KFetching\nfatal: no such ref\nsection_end:2:get_sources\r\x1b[0K"
    assert useful_part(log) == "Fetching\nfatal: no such ref"
    assert useful_part("make: *** [all] Error 2 with ghp_" + "a" * 36) == "make: *** [all] Error 2 with ***"
    assert useful_part("") == ""


@given(
    st.sampled_from([actions_log, gitlab_log]),
    st.integers(0, 600),
    st.integers(0, 600),
    st.text("aé #[]:\r\n\x00", max_size=30),
)
def test_the_failure_is_kept_wherever_it_is(shape, before, after, noise):
    passing = [f"tests/test_a.py::test_{number} PASSED" for number in range(before + after)]
    found = useful_part(shape([*passing[:before], "FAILED tests/test_b.py::test_it", noise, *passing[before:]]))
    assert "FAILED tests/test_b.py::test_it" in found and "exit code 1" in found
    assert len(found) < 6000 and "\x1b" not in found and "2026-" not in found
