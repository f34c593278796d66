"""What the tests of workers share."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from tests.bpmn import flows
from tests.conftest import ROOT

PATIENCE = 60


def eventually(condition):
    """Wait for something that happens in the store or in another process, where there is no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def all_ended(engine):
    eventually(lambda: not engine.instances.count(status="active"))


def fork(*branches):
    """The branches side by side, between two parallel gateways."""
    ids = [branch.split('id="')[1].split('"')[0] for branch in branches]
    frame = '<startEvent id="start"/><parallelGateway id="split"/><parallelGateway id="join"/>'
    return frame + "".join(branches) + flows("start", "split") + "".join(flows("split", id, "join") for id in ids)


class Gate:
    """A handler that stops until it is opened."""

    def __init__(self):
        self.calls = []
        self._arrived = threading.Semaphore(0)
        self._opened = threading.Event()

    def __call__(self, ctx):
        self.calls.append(ctx.instance_id)
        self._arrived.release()
        assert self._opened.wait(PATIENCE)

    def wait_for(self, count=1):
        assert all(self._arrived.acquire(timeout=PATIENCE) for _ in range(count))

    def open(self):
        self._opened.set()


@contextmanager
def worker(url, *options, app="tests.executor.app:build", stderr=None):
    command = [sys.executable, "-m", "bpmnkit", "worker", app, *options]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"URL": url}, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()
