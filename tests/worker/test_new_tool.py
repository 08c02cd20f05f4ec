import shutil
from pathlib import Path

import meridian as package
from support import manual

(TOOL,) = (each.text for each in manual.examples() if each.page == "DEVELOPMENT" and "@tool" in each.text)


def test_a_tool_in_a_file_of_its_own_is_offered_ruled_on_and_run(worker, meridian, model, tmp_path):
    shutil.copytree(Path(package.__file__).parent, tmp_path / "meridian")
    (tmp_path / "meridian/worker/tools/count.py").write_text(TOOL)
    meridian.env["PYTHONPATH"] = str(tmp_path)
    meridian.configure('[worker]\ntier = "small"\ndeny = ["count_lines(b.txt)"]')
    meridian.write("a.txt", "1\n2\n")
    calls = [("count_lines", {"path": name}) for name in ("a.txt", "b.txt")]
    counted, denied = worker(*calls, "Two.", task="How long is a.txt?").results
    assert counted == "2" and denied.startswith("denied")
    assert model.requests[0]["tools"][-1]["function"] == {
        "name": "count_lines",
        "description": "Count a file's lines.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    }
