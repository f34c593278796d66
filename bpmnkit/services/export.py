"""History as CSV and as XES (IEEE 1849), written as it is read, one instance after another."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple, TextIO
from xml.sax.saxutils import quoteattr

import sqlalchemy as sa
from msgspec import json

from bpmnkit.clock import to_datetime
from bpmnkit.persistence.listing import any_of
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import history, instances
from bpmnkit.runtime.state import Event
from bpmnkit.services.acts import Progress
from bpmnkit.services.instance_search import Search
from bpmnkit.services.timeline import Timeline, read_events

_INSTANCES, _ROWS = 500, 5000  # in memory at once
_h, _i = history.c, instances.c

_UNWRITABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]"
)  # XML cannot hold them, nor a cell show them
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile('^(?=[\t\r\n]|\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20])|(?<=;)(?=[\\s"]*[=+\\-@])')


class Case(NamedTuple):
    id: str
    definition_id: str
    root_id: str
    parent_id: str | None
    business_key: str | None
    status: str


Step = tuple[int, str | None, list[Event]]  # when, who, what


def _spelled(text: str) -> str:
    return text if text.isprintable() else _UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class Export(ABC):
    head = tail = ""

    def __init__(self, store: Store, file: TextIO) -> None:
        self.store, self.file, self.timeline = store, file, Timeline(store)

    def run(self, search: Search, progress: Progress) -> int:
        total, done, after = search.count() if progress else 0, 0, None
        select = sa.select(*(_i[name] for name in Case._fields))
        self.file.write(self.head)
        while cases := {row[0]: Case(*row) for row in search.rows(select, _INSTANCES, after)}:
            for id, rows in groupby(self._rows(list(cases)), lambda row: row[0]):
                self.write(cases[id], ((at, actor, read_events(events)) for _, _, at, actor, events in rows))
            done, after = done + len(cases), max(cases)
            if progress:
                progress(done, max(done, total))
        self.file.write(self.tail)
        return done

    def _rows(self, ids: list[str]) -> Iterator[Any]:
        select = sa.select(history).order_by(_h.instance_id, _h.id).limit(_ROWS)
        rows = self.store.db.select(select.where(any_of(_h.instance_id, ids)))
        while len(rows) == _ROWS:
            yield from rows
            instance_id, id = rows[-1][:2]
            rows = list(self.store.db.select(select.where(_h.instance_id == instance_id, _h.id > id)))
            later = any_of(_h.instance_id, (other for other in ids if other > instance_id))
            rows += self.store.db.select(select.where(later).limit(_ROWS - len(rows)))
        yield from rows

    @abstractmethod
    def write(self, case: Case, steps: Iterator[Step]) -> None: ...


class Csv(Export):
    """One row for each event."""

    head = (
        "instance_id,process,version,business_key,parent_id,at,actor,type,"
        "element_id,element_kind,element_name,execution,name,value\r\n"
    )

    def __init__(self, store: Store, file: TextIO) -> None:
        super().__init__(store, file)
        self._writer = csv.writer(file)

    def write(self, case: Case, steps: Iterator[Step]) -> None:
        definition = self.store.catalog.get(self.store.db, case.definition_id)
        own = (case.id, _cell(definition.process.id), definition.version, _cell(case.business_key), case.parent_id)
        for at, actor, events in steps:
            step = (*own, to_datetime(at).isoformat(timespec="microseconds"), _cell(actor))
            self._writer.writerows([step + self._cells(case, event) for event in events])

    def _cells(self, case: Case, event: Event) -> tuple[Any, ...]:
        kind, name = self.timeline.describe(case.definition_id, event)
        value = self.timeline.value(case.root_id, event.value)
        if type(value) not in (int, float, str) and (value is not None or event.type == "set"):
            value = json.encode(value).decode().strip('"')  # a date and the like is a JSON string
        return event.type, _cell(event.element), kind, _cell(name), event.execution, _cell(event.name), _cell(value)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if type(value) is not str:
        return value
    return _spelled(_FORMULA.sub("'", value))


_EXTENSIONS = {"Concept": "concept", "Time": "time", "Lifecycle": "lifecycle", "Organizational": "org"}
_TRANSITIONS = {"entered": "start", "completed": "complete", "cancelled": "ate_abort"}


class Xes(Export):
    """One trace for each instance, of its tasks, calls and events. Gateways and scopes are what mining finds out."""

    head = "".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>\n',
            '<log xmlns="http://www.xes-standard.org/" xes.version="1849-2016" xes.features="">\n',
            *(
                f'<extension name="{name}" prefix="{prefix}" uri="http://www.xes-standard.org/{prefix}.xesext"/>\n'
                for name, prefix in _EXTENSIONS.items()
            ),
            '<string key="lifecycle:model" value="standard"/>\n',
        ]
    )
    tail = "</log>\n"

    def __init__(self, store: Store, file: TextIO) -> None:
        super().__init__(store, file)
        self._activities: dict[tuple[str | None, str | None, str | None], str] = {}

    def write(self, case: Case, steps: Iterator[Step]) -> None:
        definition = self.store.catalog.get(self.store.db, case.definition_id)
        facts = {"concept:name": case.id, "process": definition.process.id, "status": case.status}
        facts_if_any = {"business_key": case.business_key, "parent_id": case.parent_id}
        self.file.write(f'<trace>{_strings(facts | facts_if_any)}<int key="version" value="{definition.version}"/>\n')
        for at, actor, events in steps:
            time = f'<date key="time:timestamp" value="{to_datetime(at).isoformat(timespec="milliseconds")}"/>'
            self.file.write("".join([self._event(case, e, time, actor) for e in events if e.type in _TRANSITIONS]))
        self.file.write("</trace>\n")

    def _event(self, case: Case, event: Event, time: str, actor: str | None) -> str:
        kind, name = self.timeline.describe(case.definition_id, event)
        if not kind or not kind.endswith(("ask", "Event", "Activity")):
            return ""
        if (key := (event.element, kind, name)) not in self._activities:
            facts = {"concept:name": name or event.element, "element_id": event.element, "element_kind": kind}
            self._activities[key] = _strings(facts)
        did_it = actor and event.type == "completed" and kind == "userTask"  # the others merely followed from that
        return (
            f'<event>{self._activities[key]}<string key="lifecycle:transition" value="{_TRANSITIONS[event.type]}"/>'
            f'<string key="concept:instance" value="{event.execution}"/>{time}'
            f"{_strings({'org:resource': actor}) if did_it else ''}</event>\n"
        )


def _strings(facts: dict[str, str | None]) -> str:
    return "".join(f'<string key="{key}" value={quoteattr(_spelled(text))}/>' for key, text in facts.items() if text)


FORMATS: dict[str, type[Export]] = {"csv": Csv, "xes": Xes}
