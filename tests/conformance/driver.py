"""Translates the steps of a recorded Camunda trace into calls of the public API."""

import os
from datetime import datetime
from functools import cache

import sqlalchemy as sa

from bpmnkit import BpmnError, Conflict, Engine, ExecutionError, InvalidInput, ModelError, NotFound
from bpmnkit.testing import ManualClock

ENTERED = ("task", "Task", "subProcess", "transaction", "callActivity", "endEvent")
JOBS = ("async-before", "async-after", "timer")


class StandIn:
    """An object that has every method."""

    def __init__(self, name, stage):
        self._name, self._stage = name, stage

    def __getattr__(self, method):
        if method.startswith("_"):
            raise AttributeError(method)

        def call(*arguments):
            self._stage.called(f"{self._name}.{method}")
            return True

        return call


class Driver:
    def __init__(self, models, handlers, objects, stage):
        self.models, self.stage = models, stage
        self.clock = ManualClock(stage.start)
        self.engine = Engine(emptied(os.environ.get("BPMNKIT_TEST_URL")), clock=self.clock)
        for name in handlers:
            self.engine.handler(name)(self.handle)
        for name in objects:
            self.engine.expose(name, StandIn(name, stage))

    def handle(self, ctx):
        if code := self.stage.called(f"{ctx.name}:{ctx.event}" if ctx.event else ctx.name):
            raise BpmnError(code, "raised")

    def close(self):
        self.engine.close()

    def act(self, step):
        try:
            getattr(self, step["do"])(**{name: value for name, value in step.items() if name != "do"})
        except (ExecutionError, ModelError, NotFound, Conflict, InvalidInput) as error:
            self.refusal = error
            return False
        return True

    def deploy(self):
        self.engine.deploy(*self.models)

    def start(self, process, business_key, variables):
        self.engine.start(process, variables, business_key=business_key)

    def run_job(self, element, kind, nth, at):
        self.clock.set(datetime.fromisoformat(at))
        self.engine.jobs.run(self.engine.jobs.list(element_id=element, kind=kind)[nth].id)

    def retry_job(self, element, kind, nth):
        self.engine.jobs.retry(self.engine.jobs.list(element_id=element, kind=kind)[nth].id)

    def complete_task(self, element, nth, variables):
        self.engine.tasks.complete(pick(self.engine.tasks, element, nth), variables)

    def task_error(self, element, nth, code):
        self.engine.tasks.raise_error(pick(self.engine.tasks, element, nth), code, "raised")

    def task_escalation(self, element, nth, code):
        self.engine.tasks.escalate(pick(self.engine.tasks, element, nth), code)

    def complete_external(self, element, nth, variables):
        self.engine.external.complete(pick(self.engine.external, element, nth), variables)

    def external_error(self, element, nth, code):
        self.engine.external.raise_error(pick(self.engine.external, element, nth), code, "raised")

    def message(self, name, variables):
        self.engine.correlate(name, variables=variables)

    def message_all(self, name, variables):
        self.engine.correlate(name, variables=variables, all=True)

    def signal(self, name, variables):
        self.engine.signal(name, variables)

    def trigger(self, element):
        wait = min((wait for wait in self.waits(self.active()) if wait.element_id == element), key=lambda wait: wait.id)
        self.engine.instances.trigger(wait.instance_id, element)

    def set_variable(self, nth, name, value):
        self.engine.instances.set_variables(self.active()[nth].id, {name: value})

    def cancel(self, nth):
        self.engine.instances.cancel(self.active()[nth].id)

    def active(self):
        return self.engine.instances.list(status="active")

    def waits(self, instances):
        return [wait for instance in instances for wait in self.engine.instances.waits(instance.id)]

    def observe(self):
        engine, instances = self.engine, self.engine.instances.list()
        waits = self.waits(instance for instance in instances if instance.status == "active")
        return {
            "instances": [
                {"process": i.process, "ended": i.status != "active", "variables": engine.instances.variables(i.id)}
                for i in instances
            ],
            "tasks": [self.describe(task) for task in engine.tasks.list()],
            "jobs": [
                {"element": j.element_id, "kind": j.kind, "priority": j.priority, "retries": j.retries, "due": j.due_at}
                for j in engine.jobs.list()
                if j.kind in JOBS
            ],
            "external": [
                {"element": task.element_id, "topic": task.topic, "priority": task.priority}
                for task in engine.external.list()
            ],
            "messages": [wait.name for wait in waits if wait.kind == "message"],
            "signals": [wait.name for wait in waits if wait.kind == "signal"],
            "incidents": [incident.element_id for incident in engine.incidents.list()],
            "entered": [e.element_id for e in engine.history.list(type="entered") if e.element_kind.endswith(ENTERED)],
        }

    def describe(self, task):
        return {
            "element": task.element_id,
            "assignee": task.assignee,
            "users": task.candidate_users,
            "groups": task.candidate_groups,
            "priority": task.priority,
            "due": task.due_at,
            "variables": self.engine.tasks.variables(task.id),
        }


def pick(service, element, nth):
    return [item for item in service.list() if item.element_id == element][nth].id


@cache
def connect(url):
    """Traces share one pool, whose compiled statements and tables cost more than most traces do."""
    if url in (None, "sqlite://"):
        database = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    else:
        database = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    Engine(database).close()
    tables = sa.inspect(database).get_table_names()
    return database, [table for table in tables if table.startswith("bpmnkit_") and table != "bpmnkit_schema"]


def emptied(url):
    database, tables = connect(url)
    deletions = [f"DELETE FROM {table}" for table in tables]
    with database.begin() as connection:
        for statement in [";".join(deletions)] if database.name == "postgresql" else deletions:
            connection.exec_driver_sql(statement)
    return database
