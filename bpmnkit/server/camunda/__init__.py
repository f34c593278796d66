"""/engine-rest: the part of Camunda 7's REST API that workers, Camunda Modeler and scripts use."""

from bpmnkit.server.camunda import definitions, external, external_search, fetching, instances, jobs
from bpmnkit.server.shortcut import Endpoint

PREFIX = "/engine-rest"
BUSIEST: dict[str, Endpoint] = {
    f"{PREFIX}/external-task/{{id}}/complete": external.complete,
    f"{PREFIX}/external-task/fetchAndLock": fetching.fetch_and_lock,
}
ROUTERS = (fetching.router, external.router, external_search.router, definitions.router, instances.router, jobs.router)
