"""The application behind the worker processes of the tests. They speak to a test through files in `FOLDER`."""

import os
import time
from pathlib import Path

from bpmnkit import Engine
from samples.expense import app as expense


def note(ctx):
    with Path(os.environ["FOLDER"], "calls").open("a") as calls:
        calls.write(f"{ctx.instance_id} {os.getpid()}\n")


def block(ctx):
    note(ctx)
    while not Path(os.environ["FOLDER"], "open").exists():
        time.sleep(0.01)


def build():
    engine = Engine(os.environ["URL"])
    engine.handler("note")(note)
    engine.handler("block")(block)
    engine.handler("crash")(lambda ctx: os._exit(1))
    return engine


def stuck_expense():
    engine = expense.build(os.environ["URL"])
    engine.handler("reimburse")(block)
    return engine
