"""A case: one piece of work on its way to a merge, with its issue, its rounds of work and its pull request.

Each case is a journal under the user's home, since it decides what is pushed where. A step is recorded before it is
taken, or can be seen on the forge afterwards. So a process that is killed leaves the next one enough to go on.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from meridian import secrets
from meridian.shapes import as_text
from meridian.store import codec, files
from meridian.store.journal import Journal, now
from meridian.store.project import Project, user_folder_for

Ending = Literal["merged", "closed", "cancelled", "failed"]
Stage = Literal["new", "working", "queued", "asked", "open", "stopped", "ignored", "error", Ending]
_HOME_NOTE = "pulls-of"
"""In the state folder: where that folder was when its cases were last read."""


class Cause(NamedTuple):
    """Something on a pull request that its agent has to mend or answer."""

    id: str
    title: str
    """How a reply names it."""
    comment: str = ""
    """The id of the comment whose thread gets the reply. If empty, the reply is a new comment."""


class Shared(NamedTuple):
    """The state of a worktree's work of which the pull request has everything. What differs from it is new."""

    name: str
    """The worktree's."""
    tree: str
    """The files that the work gives on `onto`."""
    onto: str
    """A commit of the pull request's base."""
    commit: str
    """The worktree's own commit."""


class Check(NamedTuple):
    command: str
    passed: bool
    excerpt: str = ""


class Begun(NamedTuple):
    """The case begins, or begins anew."""

    issue: int | None = None
    issue_title: str = ""
    owner: str = ""
    """The spawn or mission whose work it is. Empty if its first round does the work."""
    label: str = ""
    labelling: str = ""
    """The id of the labelling that allowed the work."""


class Round(NamedTuple):
    """A spawn is about to start on the issue, or on some causes. The round counts once a spawn has its `key`."""

    key: str
    base: str
    """The commit that its work counts from."""
    causes: Sequence[Cause] = ()
    start: str | None = None
    """For a mend, the commit that holds the files that it starts from."""
    conflicts: Sequence[str] = ()
    shared: Shared | None = None


class RoundEnded(NamedTuple):
    key: str
    settled: bool = True
    """False if its causes need another round."""


class Heard(NamedTuple):
    """These comments answer a question, and so are no causes."""

    comments: Sequence[str]


class Push(NamedTuple):
    """A commit has been checked, and is about to be pushed."""

    branch: str
    base: str
    commit: str
    parent: str | None
    """The branch's head before."""
    by: str
    """The spawn or mission whose work it brings."""
    shared: Shared
    checks: Sequence[Check] = ()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


class Pushed(NamedTuple):
    commit: str


class Described(NamedTuple):
    """The pull request was opened or updated. Where it differs from this now, a person has changed it."""

    number: int
    url: str
    body: str
    """The digest of the description that we wrote."""
    in_doubt: bool
    """Whether the evidence called for a draft."""


class Ended(NamedTuple):
    how: Ending
    detail: str = ""


class Resumed(NamedTuple):
    """A case that had ended goes on with the same pull request."""

    label: str
    labelling: str


Event = Begun | Round | RoundEnded | Heard | Push | Pushed | Described | Ended | Resumed
_BY_NAME: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}


class State(NamedTuple):
    begun: Begun = Begun()
    rounds: Sequence[Round] = ()
    ended_rounds: frozenset[str] = frozenset()
    handled: frozenset[str] = frozenset()
    """The ids of the causes that need nothing more."""
    unconfirmed: Sequence[Push] = ()
    """Pushes that may or may not have arrived."""
    pushes: Sequence[Push] = ()
    exchanges: Sequence[Round | Push] = ()
    """The rounds and the pushes in one order."""
    pull: Described | None = None
    ended: Ended | None = None


def apply(state: State, event: Event) -> State:
    match event:
        case Begun():
            return State(event)
        case Round():
            # A round that never got its spawn may begin again under the same key.
            rounds = [each for each in state.rounds if each.key != event.key]
            return state._replace(rounds=[*rounds, event], exchanges=[*state.exchanges, event])
        case RoundEnded(key=key, settled=settled):
            causes = {cause.id for each in state.rounds if each.key == key and settled for cause in each.causes}
            return state._replace(ended_rounds=state.ended_rounds | {key}, handled=state.handled | causes)
        case Heard(comments=comments):
            return state._replace(handled=state.handled.union(comments))
        case Push():
            return state._replace(unconfirmed=[*state.unconfirmed, event])
        case Pushed(commit=commit):
            arrived = [each for each in state.unconfirmed if each.commit == commit][-1:]
            pushes, exchanges = [*state.pushes, *arrived], [*state.exchanges, *arrived]
            return state._replace(unconfirmed=(), pushes=pushes, exchanges=exchanges)
        case Described():
            return state._replace(pull=event)
        case Ended():
            return state._replace(ended=event)
        case Resumed(label=label, labelling=labelling):
            return state._replace(begun=state.begun._replace(label=label, labelling=labelling), ended=None)


class Case:
    """A case's journal, and its `state` as this process last read or changed it. Change it only under `lock`."""

    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self.name = path.stem
        self.lock = path.with_suffix(".step.flock")
        self.attendance = path.with_suffix(".wait.flock")
        """The lock of the intake that waits for the case's spawn."""
        self.state = State()
        self.read()

    def read(self) -> None:
        self.state = State()
        for line in self._journal.events():
            if kind := _BY_NAME.get(as_text(line.get("event"))):
                try:
                    self.state = apply(self.state, codec.decode(kind, line))
                except codec.MismatchError:
                    continue

    def record(self, event: Event) -> None:
        self._journal.append(secrets.mask_json({"event": type(event).__name__, "at": now(), **codec.encode(event)}))
        self.state = apply(self.state, event)


def named(project: Project, name: str) -> Case:
    return Case(_folder(project) / f"{name}.jsonl")


def every(project: Project) -> list[Case]:
    folder = _folder(project)
    return [Case(folder / name) for name in files.names(folder) if name.endswith(".jsonl")]


def _folder(project: Project) -> Path:
    """The folder of a project's cases. It follows a project that is moved, but not a copy of one."""
    own, note = _folder_of(project.state), project.state / _HOME_NOTE
    former = Path(files.read_text(note) or project.state)
    if not (own.exists() or former.exists()) and _folder_of(former).exists():
        _folder_of(former).rename(own)
    own.mkdir(mode=0o700, parents=True, exist_ok=True)
    if former != project.state or not note.exists():
        project.prepare()
        files.replace(note, str(project.state))
    return own


def _folder_of(state: Path) -> Path:
    return user_folder_for(state, "pulls")
