import json
import subprocess
from pathlib import Path

import pytest

from support import REPOSITORY, TOOLS, need
from support.user import MERIDIAN

SUITE = Path(__file__).with_name("suite")


@pytest.mark.real
@pytest.mark.timeout(1200)
def test_the_component_passes_in_home_assistants_own_harness(meridian, model_server, tmp_path):
    home = TOOLS / "home-assistant"
    need((home / "installed.txt").exists(), "Home Assistant, which scripts/test installs")
    model = meridian.use("worker", model_server)
    meridian.harness("other", "true")
    # `confirm` would hold back every change to a device, if the profile did not overrule it.
    meridian.configure(f'[defaults]\nmodel = "{model}"\nmax_retries = 0\napproval = "confirm"')
    meridian.write("lamp.py", "def turn_on_the_desk_lamp():\n    return 'private to the project'\n")
    given = {"command": MERIDIAN, "root": meridian.root, "home": meridian.home, "log": model_server.log}
    variables = {
        "MERIDIAN_UNDER_TEST": json.dumps(given, default=str),
        "PYTHONPATH": f"{REPOSITORY}:{REPOSITORY}/tests",
    }
    done = subprocess.run(
        [home / "bin/python", "-m", "pytest", "--basetemp", tmp_path / "suite"],
        cwd=SUITE,
        env=meridian.env | variables,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
