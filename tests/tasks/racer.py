"""One side of a race. As a program, it takes its orders on stdin and reports on stdout."""

import json
import sys
from datetime import datetime

from bpmnkit import Actor, BpmnkitError, Engine
from bpmnkit.testing import ManualClock


def act(engine, verb, id, user):
    """The name of the error that it meets, if any."""
    try:
        match verb:
            case "claim":
                engine.tasks.claim(id, Actor(user, ["managers"]))
            case "complete":
                engine.tasks.complete(id, {user: True}, actor=Actor(user, ["managers"]))
            case "repeat":
                engine.tasks.complete(id, actor=Actor(user, ["managers"]), idempotency_key="once")
            case "reassign":
                engine.tasks.reassign(id, user, reason="a race")
            case "timers":
                engine.run_until_idle()
    except BpmnkitError as error:
        return type(error).__name__
    return "ok"


if __name__ == "__main__":
    clock = ManualClock()
    with Engine(sys.argv[1], clock=clock) as engine:
        print("ready", flush=True)
        for order in sys.stdin:
            now, *arguments = json.loads(order)
            clock.set(datetime.fromisoformat(now))
            print(act(engine, *arguments), flush=True)
