"""What the tests of an embedded engine share."""

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase

from tests.bpmn import flows

REPLY = '<message id="m" name="Reply"/>'
RECEIVE = '<receiveTask id="wait" messageRef="m"/>'
ANY_EXCEPTION = '<error id="any" errorCode="java.lang.Exception"/>'


class Base(DeclarativeBase):
    pass


ledger = sa.Table(
    "ledger", Base.metadata, sa.Column("id", sa.Integer, primary_key=True), sa.Column("entry", sa.Text, nullable=False)
)


class Entry(Base):
    __table__ = ledger


def book(connection, entry):
    connection.execute(ledger.insert().values(entry=entry))


def entries(database):
    with database.connect() as connection:
        return sorted(connection.scalars(sa.select(ledger.c.entry)))


def rescue(element):
    """A boundary event for any exception, which leads to the user task `rescued`."""
    event = (
        f'<boundaryEvent id="caught" attachedToRef="{element}"><errorEventDefinition errorRef="any"/></boundaryEvent>'
    )
    return event + '<userTask id="rescued"/>' + flows("caught", "rescued")


def status(engine, instance):
    return engine.instances.get(instance.id).status


def variables(engine, instance):
    return engine.instances.variables(instance.id)
