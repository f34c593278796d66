"""Compiles a file's tree into its processes."""

import re
from collections.abc import Iterator
from datetime import timedelta

from bpmnkit.model import Model, Process
from bpmnkit.parser.definitions import check_declarations
from bpmnkit.parser.kinds import is_flow_node
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.rules import check_process
from bpmnkit.parser.rules.events import check_message_starts
from bpmnkit.parser.scopes import GraphBuilder
from bpmnkit.parser.spelling import check_spelling
from bpmnkit.parser.starts import initial

_DAYS = re.compile(r"(\d{1,6})|P(\d{1,6})D", re.IGNORECASE)


def compile_model(definitions: Node, reader: Reader) -> Model:
    reader.declare(definitions)
    processes: dict[str, Process] = {}
    for node, executable in _wanted(definitions.all("process"), reader):
        process = _process(node, executable, reader)
        if processes.setdefault(process.id, process) is not process:
            reader.error(node, "two processes have this id", "rename one of them")
    if processes:
        check_declarations(definitions, reader)
        check_message_starts(processes.values(), reader)
    return Model(processes=tuple(processes.values()), warnings=reader.conclude())


def _wanted(nodes: list[Node], reader: Reader) -> Iterator[tuple[Node, bool]]:
    """A process that does not say is executable, unless another one in the file says that it is."""
    marked = {node for node in nodes if reader.flag(node, "isExecutable")}
    for node in nodes:
        # Modelers write an empty process behind each collapsed pool.
        drawn = any(map(is_flow_node, node.children))
        executable = node in marked or (drawn and not marked and node.get("isExecutable") is None)
        if drawn if reader.draft else executable:
            yield node, executable


def _process(node: Node, executable: bool, reader: Reader) -> Process:
    if node.get("id") is None:
        reader.error(node, "a process has no id", "give it one")
    check_spelling(node, reader)
    graph = GraphBuilder(node, reader)
    process = Process(
        id=graph.root.id,
        name=graph.root.name,
        file=reader.file,
        executable=executable,
        root=graph.root,
        elements=graph.elements,
        initial=initial(graph.root, graph.elements, reader),
        version_tag=node.get("camunda:versionTag"),
        history_ttl=_history_ttl(node, reader),
        external_priority=reader.integer(node, "camunda:taskPriority"),
    )
    check_process(process, reader)
    return process


def _history_ttl(node: Node, reader: Reader) -> timedelta | None:
    text = node.get("camunda:historyTimeToLive")
    days = _DAYS.fullmatch(text or "")
    if text and not days:
        reader.unfinished(node, f"historyTimeToLive is '{text}'", "write a number of days, such as 30 or P30D")
    return timedelta(days=int(days[1] or days[2])) if days else None
