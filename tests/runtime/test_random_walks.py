"""Random walks through random models.

Each walk runs twice: on a store, where every move is saved and reloaded and every child of a multi-instance has its own
segment, and within one endless step, which is never saved at all. The two must not differ.
"""

from contextlib import suppress
from functools import partial
from random import Random
from unittest.mock import patch

import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit import BpmnError, Engine, ExecutionError, InvalidInput, runtime
from bpmnkit.persistence.tables.core import correlations, jobs, segments, subscriptions
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.activities import loops
from bpmnkit.runtime.events import compensation
from bpmnkit.testing import ManualClock
from tests.conformance.driver import emptied
from tests.runtime.random_models import Builder
from tests.runtime.support import recorded

VARIABLES = {"items": ["a", "b", "c"], "flag": False, "large": "x" * 2000}
JOBS = ("async-before", "async-after", "timer", "external")
WALKS = 240


class World:
    def __init__(self, database, files):
        self.engine = Engine(database, clock=ManualClock())
        self.calls = recorded(self.engine, lambda ctx: (ctx.element_id, ctx.event, ctx.get("item"), ctx.get("own")))
        self.engine.deploy(*files)

    def view(self):
        return [(i.status, [describe(e) for e in executions(i)]) for i in self.instances(self.step())], self.calls


class Unsaved(World):
    def __init__(self, files):
        super().__init__(emptied("sqlite://"), files)
        self.work = Work(self.engine._store)

    def step(self):
        return self.work

    def instances(self, work):
        return list(work.instances.values())

    def move(self, action):
        action(self.work, [instance.id for instance in self.instances(self.work)])


class Saved(World):
    def step(self):
        return Work(self.engine._store)

    def instances(self, work):
        instances = [work.instance(found.id) for found in self.engine.instances.list()]
        for instance in instances:
            work.load_all(instance)
        return instances

    def move(self, action):
        ids, before = [found.id for found in self.engine.instances.list()], len(self.calls)
        with patch.object(loops, "MANY_CHILDREN", 1), patch.object(compensation, "MANY_CHILDREN", 1):
            try:
                self.engine._store.run(lambda work: action(work, ids))
            except (ExecutionError, InvalidInput):
                del self.calls[before:]
                raise

    def rows(self, column):
        return sorted(value for (value,) in self.engine._store.db.select(sa.select(column)))


def executions(instance):
    return sorted(instance.root.walk(), key=lambda execution: execution.id)


def describe(e):
    data = {key: value for key, value in (e.data or {}).items() if key != "apart"}
    waits = [(wait.kind, wait.element, wait.due, wait.data) for wait in e.waits]
    return e.id, e.parent and e.parent.id, e.element.id, e.phase, dict(e.variables), waits, data


def choose(random, saved):
    """A move that either world can make, and whether it can leave a join waiting for ever."""
    active = [(n, i) for n, i in enumerate(saved.instances(saved.step())) if i.status == "active"]
    nth, instance = random.choice(active)
    rare = random.choice(["signal", "variable", "error", "cancel", "modify", *["none"] * 30])
    places = [(n, e, w) for n, i in active for e in executions(i) for w in range(len(e.waits))]
    places = [(n, e, w) for n, e, w in places if e.waits[w].kind not in ("call", "conditional")]
    if rare == "signal":
        return lambda work, ids: runtime.signal(work, "A"), False
    if rare == "variable":
        flag = {"flag": random.random() < 0.7}
        return lambda work, ids: runtime.set_variables(work, work.instance(ids[nth]).root, flag), False
    if rare == "cancel" or not places:
        return lambda work, ids: runtime.cancel(work, work.instance(ids[nth]), None), True
    if rare == "modify":
        cancel = [random.choice(executions(instance)[1:]).element.id]
        before = [random.choice(list(instance.definition.process.elements))]
        return lambda work, ids: runtime.modify(work, work.instance(ids[nth]), cancel, before), True
    nth, execution, index = random.choice(places)
    fails = rare == "error" and execution.waits[index].kind in ("task", "external")
    stimulus = partial(runtime.raise_error, error=BpmnError("A")) if fails else runtime.resume
    return partial(stimulate, nth=nth, seen=execution, index=index, stimulus=stimulus), False


def stimulate(work, ids, nth, seen, index, stimulus):
    instance = work.instance(ids[nth])
    if instance.read:  # load no more than the engine would
        found = work.find(instance, seen.segment, seen.waits[index].id)
    else:
        found = next((e, e.waits[index]) for e in instance.root.walk() if e.id == seen.id)
    stimulus(work, *found)


def check_rows(saved, disturbed):
    instances = saved.instances(saved.step())
    waits = [wait for instance in instances for e in instance.root.walk() for wait in e.waits]

    def ids(*kinds):
        return sorted(wait.id for wait in waits if wait.kind in kinds)

    assert saved.rows(jobs.c.id) == ids(*JOBS)
    assert saved.rows(subscriptions.c.id) == ids("message", "signal", "receive")
    assert sorted(task.id for task in saved.engine.tasks.list()) == ids("task")
    assert saved.rows(segments.c.id) == sorted(
        {i.id + e.segment for i in instances for e in i.root.walk() if e.segment}
    )
    active = {instance.id for instance in instances if instance.status == "active"}
    assert {wait.name for wait in waits if wait.kind == "call"} == active - {instances[0].id}
    assert set(saved.rows(correlations.c.instance_id)) <= active
    for instance in instances:
        if instance.status != "active":
            assert not (instance.root.children or instance.root.waits)
        elif not disturbed:
            assert any(e.waits for e in executions(instance)[1:])


def walk(seed, url):
    random = Random(seed)
    builder, disturbed = Builder(random), False
    saved, unsaved = Saved(emptied(url), builder.files("first")), Unsaved(builder.files("first"))
    move, disturbs = lambda work, ids: runtime.start(work, work.find_definition("main"), VARIABLES), False
    with saved.engine, unsaved.engine:
        for number in range(30):
            if not succeeds(saved, move):
                disturbs = False
            else:
                unsaved.move(move)
            if number == 3:
                migrate_all(saved.engine, builder.files("second"))
            assert saved.view() == unsaved.view()
            check_rows(saved, disturbed := disturbed or disturbs)
            if not saved.engine.instances.count(status="active"):
                break
            move, disturbs = choose(random, saved)


def succeeds(saved, move):
    """Only an error that nothing catches, or a token put where none can be, may be refused."""
    try:
        with suppress(InvalidInput):
            saved.move(move)
            return True
    except ExecutionError as error:
        if not isinstance(error.__cause__, BpmnError):
            raise
    return False


def migrate_all(engine, files):
    """A version with the same elements must change nothing."""
    engine.deploy(*files)
    for instance in engine.instances.list(status="active"):
        engine.instances.migrate(instance.id)
        assert engine.instances.get(instance.id).version == 2


@settings(max_examples=WALKS)
@given(seed=st.integers(0, 2**32))
def test_in_memory(seed):
    walk(seed, None)


@settings(max_examples=WALKS // 8)
@given(seed=st.integers(0, 2**32))
def test_on_postgresql(postgres_url, seed):
    walk(seed, postgres_url)
