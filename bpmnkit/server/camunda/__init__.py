"""/engine-rest: the part of Camunda 7's REST API that workers, Camunda Modeler and scripts use."""

from bpmnkit.server.camunda import definitions, external, instances, jobs

PLAIN_ROUTES = {"/external-task/{id}/complete": external.complete}
ROUTERS = (external.router, definitions.router, instances.router, jobs.router)
