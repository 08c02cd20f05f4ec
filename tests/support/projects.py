"""Small projects, each set up with its real package manager and no network.

The code of each gives the answer 1 and its test wants 2. So a check passes only where it runs the mended code.
"""

import io
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from support import TOOLS, need, program

_MANAGERS = TOOLS / "package-managers"
_PROGRAMS = {
    "uv": Path(sys.executable).with_name("uv"),
    "poetry": _MANAGERS / "poetry/bin/poetry",
    "pnpm": _MANAGERS / "node/node_modules/.bin/pnpm",
    "yarn": _MANAGERS / "node/node_modules/.bin/yarn",
    "berry": _MANAGERS / "berry/node_modules/.bin/yarn",
    "go": _MANAGERS / "conda/bin/go",
    "cargo": _MANAGERS / "conda/bin/cargo",
}
# A build back end in the project's own tree, so that no installer has to fetch one.
_BACKEND = """
import os, tomllib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    return build(folder, {f"calc/{name}": open(f"src/calc/{name}").read() for name in ("__init__.py", "_version.py")})

def build_editable(folder, config_settings=None, metadata_directory=None):
    return build(folder, {"calc.pth": os.path.abspath("src")})

def build(folder, content):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    needs = [f"Requires-Dist: {each}" for each in project["dependencies"]]
    for extra, names in project["optional-dependencies"].items():
        needs += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {each}; extra == '{extra}'" for each in names)]
    content["calc-1.dist-info/METADATA"] = "\\n".join(["Metadata-Version: 2.1", "Name: calc", "Version: 1", *needs, ""])
    content["calc-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    content["calc-1.dist-info/RECORD"] = ""
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        for name, text in content.items():
            wheel.writestr(name, text)
    return "calc-1-py3-none-any.whl"
"""


class Sample(NamedTuple):
    check: str
    source: str
    """The file that holds the answer."""

    @property
    def mend(self):
        return f"sed -i.old s/1/2/ {self.source} && rm {self.source}.old"


def shell(user, command, cwd=None):
    done = subprocess.run(command, shell=True, cwd=cwd or user.root, env=user.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit(user):
    user.git("add", "-A")
    user.git("commit", "-m", "Set up")


def provide(user, name):
    """Put a real package manager on the user's PATH."""
    if name in ("npm", "pnpm", "yarn", "berry"):
        user.link(program("node", system=True))
    found = _PROGRAMS[name] if name in _PROGRAMS and _PROGRAMS[name].exists() else None
    if name == "cargo":
        # rustup's own cargo looks for its toolchains under HOME.
        compiler = found.with_name("rustc") if found else program("rustc", system=True)
        toolchain = subprocess.check_output([compiler, "--print", "sysroot"], text=True).strip()
        user.env["PATH"] += f":{toolchain}/bin"
    elif name in ("npm", "go"):
        user.link(found or program(name, system=True))
    else:
        user.link(need(found, f"{name}, which scripts/test installs"))


def wheel(user, name, source=""):
    """Add a package to the user's local index. If it has source, its `main` is a program of the package's name."""
    info = f"{name}-1.dist-info"
    content = {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n" if source else "",
    }
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    (user.home / "wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(path := user.home / f"wheels/{name}-1-py3-none-any.whl", "w") as archive:
        for inner, text in content.items():
            archive.writestr(inner, text)
    return path


def python(user, manager, folder=".", virtualenv=".venv", install="-e"):
    """A package with an ignored generated module. Its test needs an extra, and a package installed by hand."""
    wheels = {name: wheel(user, name) for name in ("extra", "byhand", "later")}
    wheels["runtests"] = wheel(user, "runtests", "def main():\n    exec(open('check.py').read())")
    index = str(user.home / "wheels")
    user.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": index, "UV_FIND_LINKS": index, "UV_OFFLINE": "1"}
    user.env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "POETRY_KEYRING_ENABLED": "false"}
    wanted = {name: f"{name} @ {path.as_uri()}" if manager == "poetry" else name for name, path in wheels.items()}
    user.write(".gitignore", ".venv\n_version.py\n")
    user.write(f"{folder}/backend.py", _BACKEND)
    user.write(f"{folder}/src/calc/__init__.py", "from calc._version import VERSION\nANSWER = 1\n")
    user.write(f"{folder}/src/calc/_version.py", "VERSION = 'dev'\n")
    user.write(f"{folder}/check.py", "import byhand, calc, extra\nassert calc.ANSWER == 2, 'wrong answer'\n")
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    user.write(
        f"{folder}/pyproject.toml",
        f'[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'
        f'dependencies = ["{wanted["runtests"]}"]\n'
        f'optional-dependencies.test = ["{wanted["extra"]}"]\n{backend}',
    )
    steps = {
        "uv": "uv sync --extra test && uv pip install --python ${UV_PROJECT_ENVIRONMENT:-.venv} byhand",
        "pip": f"python -m venv {virtualenv} && {virtualenv}/bin/pip install {install} '.[test]' byhand",
        "poetry": "poetry install --extras test && poetry run pip install byhand",
    }
    if manager != "pip":
        provide(user, manager)
    if manager == "poetry":
        user.env["POETRY_VIRTUALENVS_USE_POETRY_PYTHON"] = "true"
    shell(user, steps[manager], user.root / folder)
    program = {"uv": "uv run runtests", "poetry": "poetry run runtests", "pip": f"{virtualenv}/bin/runtests"}[manager]
    return Sample(program if folder == "." else f"cd {folder} && {program}", f"{folder}/src/calc/__init__.py")


def tarball(user, name, source="", **fields):
    """A package for Node, as a dependency's version."""
    content = {"package.json": json.dumps({"name": name, "version": "1.0.0", **fields}), "index.js": source}
    with tarfile.open(path := user.root / f"{name}.tgz", "w:gz") as archive:
        for inner, text in content.items():
            entry = tarfile.TarInfo(f"package/{inner}")
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"file:./{path.name}"


def node(user, manager, *, built=False):
    """A workspace. Its test is run by a dependency's program, and imports a package of the workspace."""
    provide(user, manager)
    user.env |= {"npm_config_update_notifier": "false", "npm_config_audit": "false", "YARN_ENABLE_TELEMETRY": "0"}
    runner = "#!/usr/bin/env node\nrequire('peer'); require(process.cwd() + '/check.js')"
    dependencies = {
        "runtests": tarball(user, "runtests", runner, bin={"runtests": "index.js"}, peerDependencies={"peer": "*"}),
        "peer": tarball(user, "peer"),
        "@own/calc": "workspace:*" if manager in ("pnpm", "berry") else "1.0.0",
    }
    root = {"name": "root", "private": True, "workspaces": ["packages/*"], "scripts": {"test": "runtests"}}
    user.write("package.json", json.dumps(root | {"dependencies": dependencies}))
    build = {"main": "dist/index.js", "scripts": {"build": "mkdir -p dist && cp *.js dist"}} if built else {}
    user.write("packages/calc/package.json", json.dumps({"name": "@own/calc", "version": "1.0.0", **build}))
    user.write("packages/calc/index.js", "require('./version'); module.exports = 1\n")
    user.write("packages/calc/version.js", "")
    user.write("check.js", "if (require('@own/calc') !== 2) throw Error('wrong answer')\n")
    user.write(".gitignore", "node_modules\n.yarn\n.pnp.*\nversion.js\ndist\n")
    if manager == "pnpm":
        user.write("pnpm-workspace.yaml", "packages: [packages/*]\n")
    name = "yarn" if manager == "berry" else manager
    shell(user, f"{name} install && cd packages/calc && {name} run build" if built else f"{name} install")
    return Sample(f"{name} test", "packages/calc/index.js")


def cargo(user):
    provide(user, "cargo")
    user.write(".gitignore", "Cargo.lock\ngenerated.rs\n")
    user.write("Cargo.toml", '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n')
    user.write("src/generated.rs", "")
    user.write("src/answer.rs", "pub const ANSWER: u8 = 1;\n")
    user.write(
        "src/lib.rs",
        'mod generated;\npub mod answer;\n#[test]\nfn two() { assert!(answer::ANSWER == 2, "wrong answer") }',
    )
    return Sample("cargo test", "src/answer.rs")


def go(user):
    provide(user, "go")
    user.env["GOCACHE"] = str(_MANAGERS / "go-build")
    user.write(".gitignore", "*.pb.go\n")
    user.write("go.mod", "module calc\n\ngo 1.20\n")
    user.write("api/pb/number.pb.go", "package pb\n\ntype Number int\n")
    user.write("calc.go", 'package main\n\nimport "calc/api/pb"\n\nvar Answer pb.Number = 1\n')
    # `go test` would first compile much of the standard library.
    user.write("main.go", 'package main\n\nfunc main() {\n\tif Answer != 2 {\n\t\tpanic("wrong answer")\n\t}\n}\n')
    return Sample("go run .", "calc.go")
