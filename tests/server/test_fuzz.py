"""Seeded schemathesis runs against our own application, on loopback."""

import pytest
import schemathesis
from fastapi import FastAPI
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from bpmnkit.server import camunda
from tests.bpmn import job, line, model
from tests.server.support import SHIP, review

ENDLESS = ("/v1/events",)
EXAMPLES = 6


def real_ids(engine):
    """By a path's first words, so that requests get past the 404."""
    task = review(engine, "ann")
    engine.deploy(SHIP, model(line(job("book", retry="R1/PT1S"))))
    engine.start("shipping"), engine.start("main")
    engine.run_until_idle()
    (incident,), (external,) = engine.incidents.list(), engine.external.list()
    return {
        "task": task.id, "external-task": external.id, "instance": task.instance_id, "definition": "shipping",
        "job": incident.id, "incident": incident.id, "process-instance": task.instance_id,
        "process-definition": "shipping",
    }  # fmt: skip


def camunda_description():
    app = FastAPI(separate_input_output_schemas=False)
    for router in camunda.ROUTERS:
        app.include_router(router, prefix="/engine-rest")
    return app.openapi()


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
@pytest.mark.parametrize("part", ["v1", "engine-rest"])
def test_no_request_gets_a_500(stored_api, part):
    api, own = stored_api, part == "v1"
    schema = schemathesis.openapi.from_dict(api.get("/v1/openapi.json").json() if own else camunda_description())
    schema.config.generation.update(with_security_parameters=False)
    checks = [not_a_server_error, *([response_schema_conformance] if own else [])]
    operations = [result.ok() for result in schema.get_all_operations() if result.ok().path not in ENDLESS]
    ids, statuses = real_ids(api.engine), set()

    def fuzz(operation):
        modes = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(st.one_of(*modes), st.booleans())
        def run(case, invented):
            if not invented and "id" in (case.path_parameters or {}):
                case.path_parameters["id"] = ids.get(operation.path.split("/")[2].removesuffix("s"), "x")
            if isinstance(case.body, dict) and "asyncResponseTimeout" in case.body:
                case.body["asyncResponseTimeout"] = 1
            response = case.call(base_url=api.url, headers={"X-API-Key": api.key}, proxies={"http": ""})
            statuses.add(response.status_code)
            case.validate_response(response, checks=checks)

        run()

    for operation in operations:
        fuzz(operation)
    assert len(operations) > 25 and statuses >= {200, 204, 400, 404} and 401 not in statuses
