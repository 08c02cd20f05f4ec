"""Schemathesis makes requests from the OpenAPI document, valid and not, and holds the replies to it."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from support.web import TOKEN, serving

EXAMPLES = int(os.environ.get("MERIDIAN_TEST_EXAMPLES", 6))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Generated text must never be run as a command, nor name a model to contact or download.
HARMLESS = {
    "/api/spawns": {"dry_run": True, "race": [], "fallback": [], "reviewer": None, "harness": None},
    "/api/spawns/{spawn_id}/continue": {"dry_run": True},
    "/api/missions": {"plan_only": True, "goal": None},
    "/api/chat": {"model": "agent:m"},
    "/api/spawns/{spawn_id}/merge": {"checks": []},
    "/api/spawns/{spawn_id}/sync": {"checks": []},
    "/api/missions/{mission_id}/merge": {"checks": []},
}


def test_replies_conform_and_no_input_is_a_server_error(meridian, agent):
    meridian.env["HF_HUB_OFFLINE"] = "1"
    with serving(meridian) as web:
        web.run(prompt="$ echo done | tee a.txt", model=agent, worktree=True)
        web.post("/missions", plan={"goal": "g", "model": agent, "task": [{"id": "a", "prompt": "$ echo b > b.txt"}]})
        web.post("/missions/m1/wait")
        schema = schemathesis.openapi.from_dict(web.get("/openapi.json"))
        schema.validate()
        operations = [each.ok() for each in schema.exclude(path="/api/events/stream").get_all_operations()]
        assert len(operations) > 30
        for operation in operations:
            for mode in schemathesis.GenerationMode:
                if mode.is_positive or operation.query or operation.body:
                    fuzz(web, operation, mode, agent)


def fuzz(web, operation, mode, agent):
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(generation_mode=mode))
    def check(case):
        if operation.method.upper() == "POST" and isinstance(case.body, dict):
            case.body |= {"model": agent} if "model" in case.body else {}
            case.body |= HARMLESS.get(operation.path, {})
        # Few generated ids name anything, so each request is also made of what exists.
        existing = {"spawn_id": "p1", "item_id": "p1", "mission_id": "m1", "session_id": "c1"}
        for path in [case.path_parameters] + [{name: existing[name]} for name in case.path_parameters or ()]:
            case.path_parameters = path
            response = case.call(base_url=web.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=200)
            case.validate_response(response, checks=CHECKS)

    check()
