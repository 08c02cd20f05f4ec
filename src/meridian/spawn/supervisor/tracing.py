"""One OpenTelemetry trace for each spawn tree, with a span for each spawn, sent when that spawn ends.

Ids come from the spawns' process tags, so supervisors that never meet still agree on them.
"""

import base64
import os

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from meridian import __version__, secrets
from meridian.harness import base
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.plan import SpawnPlan
from meridian.store import files
from meridian.store.project import Project
from meridian.text import cut_middle

_LONGEST_CONTENT = 50_000


def export(project: Project, plan: SpawnPlan, spawn: Spawn) -> None:
    address = plan.notices.trace_to.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    exporter = OTLPSpanExporter(address, headers=_langfuse_headers(address))
    exporter.export([_span(project, plan, spawn)])
    exporter.shutdown()


def _span(project: Project, plan: SpawnPlan, spawn: Spawn) -> ReadableSpan:
    ancestors = plan.lineage.ancestors
    root = ancestors[0] if ancestors else plan.process_tag

    def context(process_tag: str) -> SpanContext:
        return SpanContext(int(root + root, 16), int(process_tag, 16), False, TraceFlags(TraceFlags.SAMPLED))

    # The record has whole seconds only, which would put a quick child outside its parent.
    finished = os.stat(Folder.of(project, spawn.id).facts_file).st_mtime
    began = finished - (spawn.duration_secs or 0)
    failed = spawn.status == "failed"
    return ReadableSpan(
        name=f"invoke_agent {spawn.agent or spawn.model or spawn.kind}",
        context=context(plan.process_tag),
        parent=context(ancestors[-1]) if ancestors else None,
        resource=Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "meridian")}),
        attributes=_attributes(project, plan, spawn),
        status=Status(StatusCode.ERROR, spawn.error) if failed else Status(),
        start_time=int(began * 1e9),
        end_time=int(finished * 1e9),
        instrumentation_scope=InstrumentationScope("meridian", __version__),
    )


def _attributes(project: Project, plan: SpawnPlan, spawn: Spawn) -> dict[str, str | float]:
    found = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": _provider(spawn.harness),
        "gen_ai.conversation.id": spawn.harness_session_id,
        "gen_ai.agent.name": spawn.agent,
        "gen_ai.request.model": spawn.model,
        "gen_ai.usage.input_tokens": spawn.input_tokens,
        "gen_ai.usage.output_tokens": spawn.output_tokens,
        "gen_ai.usage.cost": spawn.total_cost_usd,
        "error.type": spawn.error if spawn.status == "failed" else None,
        # Langfuse counts tokens and cost only for a generation.
        "langfuse.observation.type": "generation" if spawn.input_tokens or spawn.total_cost_usd else "agent",
        "session.id": spawn.work_id,
        "meridian.spawn_id": spawn.id,
        "meridian.harness": spawn.harness,
        "meridian.status": spawn.status,
        "meridian.mission_id": spawn.mission_id,
    }
    if plan.notices.trace_content:
        folder = Folder.of(project, spawn.id)
        for name, path in (("input", folder.prompt), ("output", folder.report)):
            found[f"langfuse.observation.{name}"] = cut_middle(
                secrets.mask(files.read_text(path) or ""), _LONGEST_CONTENT
            )
    return {name: value for name, value in found.items() if value is not None}


def _provider(harness: str) -> str:
    """The maker of the harness's models, if it has just one; else the harness's name."""
    maker = base.load(harness).QUIRKS.provider if harness in base.VENDORS else ""
    return maker or harness


def _langfuse_headers(address: str) -> dict[str, str] | None:
    """Langfuse's login, if the address is Langfuse's. With None, the exporter reads OTEL_EXPORTER_OTLP_HEADERS."""
    public, secret = os.environ.get("LANGFUSE_PUBLIC_KEY"), os.environ.get("LANGFUSE_SECRET_KEY")
    if not (public and secret and "/api/public/otel" in address):
        return None
    token = base64.b64encode(f"{public}:{secret}".encode()).decode()
    return {"Authorization": f"Basic {token}", "x-langfuse-ingestion-version": "4"}
