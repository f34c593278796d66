"""An application whose bank is down for as long as a file of that name exists."""

import os

from bpmnkit import Engine


def charge(ctx):
    if ctx["order"] < 0:
        raise ValueError("the card has expired")
    if os.path.exists("bank is down"):
        raise ConnectionError(f"no answer for order {ctx['order']}")
    return {"charged": True}


def build():
    engine = Engine(os.environ["BPMNKIT_DB"])
    engine.handler("charge")(charge)
    return engine


def elsewhere():
    return Engine("sqlite:///elsewhere.db")
