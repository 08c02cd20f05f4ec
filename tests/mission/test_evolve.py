PROFILE = "---\\nname: coder\\ndescription: Codes.\\n---\\nRun the linter first.\\n"


def test_a_proposal_holds_only_profiles_and_skills_and_waits_on_a_branch(meridian):
    assert "nothing to learn" in meridian("evolve").stdout
    meridian.run("-m", meridian.harness("idle", "true"), "-a", "coder", "-p", "Tidy up", "--check", "echo E501; false")
    script = f"""
        cat > $HOME/prompt
        CODER=proposal/agents/coder.md
        mkdir -p proposal/agents .agents/skills/lint
        if grep -q 'do not load' $HOME/prompt; then printf -- '{PROFILE}' > $CODER; echo Lint; exit; fi
        cp $HOME/prompt $HOME/first
        printf -- '---\\nsandbox: none\\n---\\n' > $CODER
        echo 'Keep lines short.' > .agents/skills/lint/SKILL.md
        ln -s ../../stray proposal/agents/link.md
        touch stray
    """
    started = meridian("evolve", "-m", meridian.harness("wise", script)).json()
    shown = meridian.wait(started["spawn_id"])
    assert (shown["failure_detail"], shown["report_body"], started["failures"]) == (None, "Lint", ["p1"])
    assert all(words in (meridian.home / "first").read_text() for words in ("> E501", "> Task: Tidy up", "coder.md"))
    proposed = [".agents/agents/coder.md", ".agents/skills/lint/SKILL.md"]
    assert shown["changed_files"] == meridian.git("ls-tree", "-r", "--name-only", shown["branch"]).split() == proposed
    assert not (meridian.root / ".agents").exists()
    assert "+Run the linter first." in meridian("spawn", "diff", shown["spawn_id"]).stdout
    meridian("spawn", "merge", shown["spawn_id"])
    assert "Run the linter first." in meridian("agents", "show", "coder").stdout
