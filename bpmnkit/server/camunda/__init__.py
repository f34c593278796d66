"""/engine-rest: the part of Camunda 7's REST API that workers, Camunda Modeler and scripts use."""

from bpmnkit.server.camunda import definitions, external, instances, jobs

PREFIX = "/engine-rest"
BUSIEST = {
    f"{PREFIX}/external-task/{{id}}/complete": external.complete,
    f"{PREFIX}/external-task/fetchAndLock": external.fetch_and_lock,
}
ROUTERS = (external.router, definitions.router, instances.router, jobs.router)
