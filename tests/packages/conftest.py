import os
import shutil
from pathlib import Path

import pytest


class Hub:
    """Real git repositories on disk, which `acme/NAME` reaches through git's url.insteadOf."""

    def __init__(self, user):
        self.user, self.folder = user, user.home / "hub"
        user.git("config", "--global", f"url.{self.folder.as_uri()}/.insteadOf", "https://github.com/")

    def publish(self, name, tag=None, files=None, needs=None):
        """Commit exactly these files (a Path is a link's target), and return the commit."""
        repository = self.folder / "acme" / name
        if not repository.exists():
            repository.mkdir(parents=True)
            self.user.git("init", "-q", "-b", "main", cwd=repository)
        for entry in repository.iterdir():
            if entry.name != ".git":
                shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        files = dict({f"agents/{name}.md": f"{name} {tag}"} if files is None else files)
        if needs:
            tables = (f'[dependencies.{n}]\nurl = "acme/{n}"\nversion = "{v}"\n' for n, v in needs.items())
            files["mars.toml"] = "".join(tables)
        for path, content in files.items():
            (repository / path).parent.mkdir(parents=True, exist_ok=True)
            (repository / path).symlink_to(content) if isinstance(content, Path) else (repository / path).write_text(
                content
            )
            if path.endswith(".sh"):
                (repository / path).chmod(0o755)
        self.user.git("add", "-A", cwd=repository)
        self.user.git("commit", "-q", "--allow-empty", "-m", "Release", cwd=repository)
        if tag:
            self.user.git("tag", "-f", "-a", "-m", tag, tag, cwd=repository)
        return self.user.git("rev-parse", "HEAD", cwd=repository).strip()

    def mars(self, *arguments, **options):
        result = self.user("mars", *arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result

    def refused(self, *arguments):
        """The error of a command that must fail and change nothing."""
        before = self.snapshot()
        result = self.user("mars", *arguments)
        assert result.exit_code in (1, 2), result.stdout
        assert self.snapshot() == before
        return result.stderr

    def installed(self):
        top = self.user.root / ".agents"
        return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}

    def snapshot(self):
        paths = (path for path in self.user.root.rglob("*") if ".git" not in path.parts)
        return {path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes() for path in paths}


@pytest.fixture
def hub(meridian):
    return Hub(meridian)


@pytest.fixture
def team():
    return {
        "agents/coder.md": "---\nname: coder\ndescription: Codes\nskills: [style]\n---\nCode.\n",
        "agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews\n---\nReview.\n",
        "skills/style/SKILL.md": "---\nname: style\ndescription: Style\n---\nBe brief.\n",
        "skills/style/scripts/check.sh": "#!/bin/sh\n",
        "skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Deploys\n---\nShip.\n",
    }
