"""Repositories with filters, signatures, links and very large files."""

import pytest

from support import program
from work_rules.desk import PAUSE, change, commit


def test_no_second_copy_lies_under_the_project(desk):
    job = desk.start(f"touch new; {PAUSE}")
    desk.until_paused()
    copies = list(desk.user.root.rglob("a.txt"))
    desk.release()
    job.succeeds().merges("--check", f"test $(find '{desk.user.root}' -name a.txt | wc -l) = 1")
    assert copies == [desk.user.root / "a.txt"]


def test_git_crypt_files_are_plain_for_the_agent_and_encrypted_in_commits(desk):
    desk.user.link(program("git-crypt", system=True))
    desk.sh("git-crypt init; echo 'secret filter=git-crypt diff=git-crypt' > .gitattributes; echo plain > secret")
    desk.sh("git add .gitattributes secret; git commit -m Encrypt")
    desk.run("grep plain secret; echo more >> secret", "--check", "grep more secret").merges()
    assert (desk.read("secret"), desk.status()) == ("plain\nmore\n", [])
    assert desk.sh("git cat-file blob HEAD:secret | head -c 9 | tail -c 8") == "GITCRYPT"


def test_the_state_folder_may_be_a_link(desk):
    desk.sh('mkdir "$HOME/state"; ln -s "$HOME/state" .meridian')
    desk.run("touch new", "--check", "test -e new").merges()
    desk.gc()
    assert (desk.files(), desk.our_branches()) == (["a.txt", "new"], [])


def test_settings_for_blame_and_grep_change_nothing(desk):
    desk.sh("git config blame.ignoreRevsFile absent; git config grep.patternType fixed")
    job = desk.run(change(5, "five"))
    job.merges()
    [found] = desk.user("why", "a.txt:5", "--json").json()["results"]
    assert found["spawn_id"] == job.spawn().id


@pytest.fixture
def signing(desk):
    desk.user.link(program("ssh-keygen", system=True))
    desk.sh("""
        ssh-keygen -q -t ed25519 -N '' -f "$HOME/key"
        echo "test@example.com $(cat "$HOME/key.pub")" > "$HOME/signers"
        git config gpg.format ssh; git config user.signingKey "$HOME/key"
        git config gpg.ssh.allowedSignersFile "$HOME/signers"; git config commit.gpgSign true
        git tag unsigned
    """)


def test_commits_are_signed_as_the_users_are(desk, signing, kind):
    job = desk.run(f"{commit('one')}; touch two", kind=kind)
    desk.sh(commit("mine"))
    job.merges()
    assert set(desk.sh("git log --format=%G? unsigned..").split()) == {"G"}


def test_a_key_that_cannot_sign_is_an_error_and_loses_nothing(desk, signing):
    desk.sh('mv "$HOME/key" "$HOME/away"')
    job = desk.start("touch new")
    job.wait()
    refused = job("merge")
    assert (refused.exit_code, desk.files()) == (1, ["a.txt"])
    assert "sign" in refused.stderr
    desk.sh('mv "$HOME/away" "$HOME/key"')
    job.merges()
    assert (desk.files(), set(desk.sh("git log --format=%G? unsigned..").split())) == (["a.txt", "new"], {"G"})


def test_a_very_large_file_is_named_with_its_size_and_spares_the_rest_of_the_diff(desk):
    job = desk.start(f"yes a line of a log | head -c 60000000 > 0-huge.log; {change(5, 'five')}")
    said = "".join(job.wait()[1:])
    assert any("0-huge.log" in line and "MB" in line for line in said.splitlines()), said
    assert "+five" in job("diff").stdout
