import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

EXTRAS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "python", "expected"),
    [
        ("darwin", "arm64", 24, "3.14", {"dense", "mlx"}),
        ("darwin", "arm64", 24, "3.15", {"mlx"}),
        ("darwin", "arm64", 22, "3.13", {"dense"}),
        ("darwin", "arm64", 22, "3.14", set()),
        ("darwin", "x86_64", 24, "3.14", set()),
        ("linux", "x86_64", 6, "3.14", {"dense"}),
        ("linux", "x86_64", 6, "3.15", set()),
    ],
)
def test_all_leaves_out_the_extras_that_have_no_wheel(system, machine, kernel, python, expected):
    environment = {
        "sys_platform": system,
        "platform_machine": machine,
        "platform_version": f"{system.title()} Kernel Version {kernel}.6.0: Mon Apr 22 20:49:37 PDT 2024",
        "python_version": python,
    }
    chosen = [each for each in map(Requirement, EXTRAS["all"]) if not each.marker or each.marker.evaluate(environment)]
    assert {extra for each in chosen for extra in each.extras} & {"dense", "mlx"} == expected
