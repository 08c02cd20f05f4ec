import shutil
import subprocess
import sys
from pathlib import Path

import meridian as package
from support import manual

(MODULE,) = (each.text for each in manual.examples() if each.page == "DEVELOPMENT" and "@operation" in each.text)
TOOLS = """
from meridian.mcp.tools import tools
from meridian.store.project import find_project
print(*(tool.name for tool in tools(find_project())))
"""


def test_an_operation_in_a_file_of_its_own_is_a_command_and_a_tool(meridian, tmp_path):
    started = meridian.run("-m", meridian.harness("echo", "cat"), "-p", "Go")["started_at"]
    shutil.copytree(Path(package.__file__).parent, tmp_path / "meridian")
    (tmp_path / "meridian/ops/spawn_age.py").write_text(MODULE)
    meridian.env["PYTHONPATH"] = str(tmp_path)
    assert meridian("spawn", "age", "p1").stdout == f"{started}\n"
    assert meridian("spawn", "age", "@latest", "--json").json() == {"started_at": started}
    assert "Say when a spawn started." in meridian("spawn", "--help").stdout
    assert meridian("completion", "words", "--", "spawn", "ag").stdout == "age\n"
    tools = subprocess.check_output([sys.executable, "-c", TOOLS], env=meridian.env, cwd=meridian.root, text=True)
    assert "spawn_age" in tools.split()
