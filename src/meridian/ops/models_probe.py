"""Test a model's tool calls."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from meridian import notice
from meridian.errors import MeridianError, unknown
from meridian.llm.types import ToolCall, ToolProtocol, ToolSpec
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import table


class ProtocolTrial(TypedDict):
    """The tools that the model called rightly, and wrongly, by one protocol."""

    protocol: ToolProtocol
    passed: list[str]
    failed: list[str]
    note: str


class ProbeResult(TypedDict):
    model: str
    protocol: ToolProtocol | None
    tools: list[str]
    trials: list[ProtocolTrial]


def _remarks(trial: ProtocolTrial) -> str:
    failed = f"failed: {', '.join(trial['failed'])}" if trial["failed"] else ""
    return "; ".join(part for part in (failed, trial["note"]) if part)


def _text(result: ProbeResult) -> str:
    rows = [
        (trial["protocol"], f"{len(trial['passed'])}/{len(result['tools'])}", _remarks(trial))
        for trial in result["trials"]
    ]
    if not result["protocol"]:
        return f"{table(rows)}\n{result['model']} called no tool correctly. Nothing is remembered; try another model."
    return f"{table(rows)}\n{result['model']} will use the {result['protocol']} protocol."


@operation("models probe", text=_text, exit_code=lambda result: 0 if result["protocol"] else 1)
def probe(
    project: Project,
    model: Annotated[str, Arg("A model of the worker, such as local or ollama:NAME", positional=True)],
    tool: Annotated[Sequence[str], Arg("Test only this tool")] = (),
) -> ProbeResult:
    """Test each of the worker's tools on a model, and remember the tool protocol that it needs.

    The model is asked for one call to each tool. No call is run.
    """
    from meridian.llm import probe, protocols
    from meridian.llm.connect import connect
    from meridian.worker.protocols.probe import calls_for
    from meridian.worker.tools.registry import FIRST_FIVE

    name, tools = _worker_model(project, model), _tools(tool)
    with notice.progress("Preparing the model", 1) as show:
        connected = connect(
            project, name, notify=lambda text, fraction=None: notice.say(text) if fraction is None else show(fraction)
        )
    with notice.progress("Probing", len(tools)) as advance:

        def ask(protocol: ToolProtocol, asked: ToolSpec, prompt: str) -> Sequence[ToolCall]:
            advance(tools.index(asked))
            offered = {each.name: each.spec for each in FIRST_FIVE} | {asked.name: asked}
            return calls_for(connected, protocol, list(offered.values()), prompt)

        try:
            trials = probe.trials(tools, ask)
        finally:
            connected.unload()
    if chosen := probe.best(trials):
        protocols.remember(project, name, chosen)
    listed: list[ProtocolTrial] = [
        {"protocol": each.protocol, "passed": each.passed, "failed": each.failed, "note": each.note} for each in trials
    ]
    return {"model": name, "protocol": chosen, "tools": [each.name for each in tools], "trials": listed}


def _worker_model(project: Project, model: str) -> str:
    from meridian.spawn.admission import route

    target = route.resolve(project, model) if model.strip() else None
    if not target or target.adapter != "worker":
        raise MeridianError(
            f"'{model}' does not run on the built-in worker, so there is nothing to probe",
            "Name a model such as local, ollama:NAME or api:NAME.",
        )
    return target.harness_model


def _tools(wanted: Sequence[str]) -> list[ToolSpec]:
    from meridian.worker.tools.registry import built_in

    specs = {each.name: each.spec for each in built_in()}
    for name in wanted:
        if name not in specs:
            raise unknown("tool", name, specs)
    return [specs[name] for name in dict.fromkeys(wanted or specs)]
