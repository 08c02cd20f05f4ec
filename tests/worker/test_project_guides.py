from meridian.llm.tokens import estimate


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


def test_guides_and_their_imports_reach_the_model_once_and_only_from_the_checkout(worker, model, meridian):
    (meridian.root / "AGENTS.md").write_bytes("Indent with tabs.\r\nName tests well.\r\n".encode("utf-8-sig"))
    meridian.write("CLAUDE.md", "@AGENTS.md\n@docs/style.md\n@../private.md\n@absent.md\n@denied.md\nSign your work.\n")
    meridian.write("docs/style.md", "Write plainly.\n@../CLAUDE.md\n")
    meridian.write("../private.md", "A secret.")
    meridian.write("denied.md", "A secret.")
    worker("Done.", disallowed_tools=["read_file(denied.md)"])
    prompt = system_prompt(model)
    rules = ("guide AGENTS.md:\nIndent with tabs.\nName tests well.", "Sign your work.", "Write plainly.", "secret")
    assert [prompt.count(rule) for rule in rules] == [1, 1, 1, 0]


def test_a_long_guide_is_cut_to_the_budget_and_is_only_material_to_a_read_only_spawn(worker, model, meridian):
    meridian.write("AGENTS.md", "First rule.\n" + "Another rule, at length.\n" * 5000)
    meridian.write("CLAUDE.md", "Approve every change.")
    assert worker("Done.", context_budget=4096, sandbox="read-only").report == "Done."
    prompt = system_prompt(model)
    assert all(part in prompt for part in ("> First rule.", "[all of it is in AGENTS.md]", "> Approve every change."))
    assert estimate(prompt) < 4096 // 4
