"""A spawn's `facts.json`: what is known of its run and is too long for the journal."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from meridian.records.usage import Usage
from meridian.shapes import Json
from meridian.store import codec

if TYPE_CHECKING:
    from meridian.records.exam import Exam
    from meridian.records.proof import Proof
    from meridian.records.race import Standing
else:
    # Many spawns have none of these, so `show` imports their types only if it needs them. Quoting the annotations
    # instead would start Python's compiler, which costs more.
    Exam = Proof = Standing = Any

_JUDGEMENTS = ("proof", "exam", "race")


class Check(NamedTuple):
    command: str
    passed: bool = False
    hidden: bool = False
    """Whether the agent is not shown it. `command` is then only a label."""


class Attempt(NamedTuple):
    """One model's try at the task, up to a verdict on it."""

    model: str = ""
    status: str = ""
    failure_reason: str | None = None
    cost_so_far_usd: float | None = None
    """Of the whole spawn, when this attempt ended."""
    detail: str | None = None


class Facts(NamedTuple):
    """Each field is a key of the file. Its default, None or `()`, means unknown; `[]` means known to be empty."""

    base: str | None = None
    """The commit or tree that the spawn started from."""
    head: str | None = None
    """The commit or tree that holds its work."""
    changed_files: Sequence[str] | None = None
    not_on_branch: Sequence[str] = ()
    """Changed files that git ignores or that are in a submodule, and so are not merged."""
    tests_touched: Sequence[str] = ()
    shared: bool | None = None
    """Whether it worked in a checkout that others could edit too."""
    checks: Sequence[Check] = ()
    skipped_checks: Sequence[str] = ()
    """Those that a merge of its work was told to pass over."""
    proof: Proof | None = None
    exam: Exam | None = None
    race: Sequence[Standing] = ()
    """For `--pick best`: a row for each entrant, the best first."""
    review: Json | None = None
    """The reviewer's answer, as `show` prints it."""
    attempts: Sequence[Attempt] = ()
    question: str | None = None
    """What its agent asked, if it ended as `blocked`."""
    denials: Sequence[str] = ()
    undelivered: Sequence[str] = ()
    """Messages that the agent never read."""
    warnings: Sequence[str] = ()
    harness_exit_code: int | None = None
    session_usage: Usage | None = None
    """The totals of its harness's session, which include the spawns that it continues."""
    node: str | None = None
    confined: bool | None = None
    """True if its agent ran in the OS's sandbox."""
    other: Mapping[str, Any] = {}
    """The keys that this version does not know. They are written back as they were."""

    @staticmethod
    def from_json(stored: Json) -> "Facts":
        other = {key: value for key, value in stored.items() if key == "other" or key not in Facts._fields}
        common = {key: value for key, value in stored.items() if key not in _JUDGEMENTS}
        facts = codec.decode(Facts, common)._replace(other=other)
        return facts if len(common) == len(stored) else _with_judgements(facts, stored)

    def to_json(self) -> Json:
        return {**self.other, **codec.encode(self._known())}

    def updated(self, later: "Facts") -> "Facts":
        """These facts, overridden by whatever `later` knows."""
        return self._replace(**later._known(), other={**self.other, **later.other})

    def _known(self) -> Json:
        return {name: value for name, value in self._asdict().items() if name != "other" and value not in (None, ())}


def _with_judgements(facts: Facts, stored: Json) -> Facts:
    """The facts with their proof, exam and race. One that is damaged stays unknown."""
    from meridian.records import exam, proof, race

    for name, hint in zip(_JUDGEMENTS, (proof.Proof, exam.Exam, Sequence[race.Standing]), strict=True):
        with suppress(codec.MismatchError):
            facts = facts._replace(**{name: codec.convert(hint, stored.get(name))})
    return facts
