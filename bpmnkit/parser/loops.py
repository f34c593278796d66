"""Multi-instance activities and standard loops."""

from msgspec.structs import replace

from bpmnkit.expressions import constant, inspect, variable
from bpmnkit.model import MISSING, Element, Expression, MultiInstance, StandardLoop
from bpmnkit.parser.conditions import condition
from bpmnkit.parser.jobs import with_jobs
from bpmnkit.parser.kinds import ACTIVITIES
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader


def with_loop(element: Element, owner: Node, reader: Reader) -> Element:
    if element.kind not in ACTIVITIES:
        if marker := owner.first("multiInstanceLoopCharacteristics") or owner.first("standardLoopCharacteristics"):
            reader.unfinished(marker, f"this {element.kind} cannot repeat", "put it in a subprocess that repeats")
        return element
    if node := owner.first("multiInstanceLoopCharacteristics"):
        loop = with_jobs(replace(_multi_instance(node, reader), priority=element.priority), node, reader)
        if element.outputs and not element.outputs_only and loop.output_collection is None:
            cause = "a multi-instance activity cannot have output parameters: its children would overwrite each other"
            reader.unfinished(owner, cause, "collect their results with bpmnkit:outputCollection")
        return replace(element, loop=loop)
    if node := owner.first("standardLoopCharacteristics"):
        return replace(element, loop=_standard_loop(node, reader))
    return element


def _multi_instance(node: Node, reader: Reader) -> MultiInstance:
    collection = _variable_or_expression(
        node, node.get("camunda:collection") or node.text_of("loopDataInputRef"), reader
    )
    cardinality = _cardinality(node, reader)
    item = node.first("inputDataItem")
    element_variable = node.get("camunda:elementVariable") or (item.get("name") if item else None)
    if collection is None and cardinality is None:
        reader.unfinished(node, "the multi-instance has no collection and no cardinality", "set one of them")
    elif collection is None and element_variable:
        reader.unfinished(node, "the multi-instance has an element variable but no collection", "set the collection")
    if bool(node.get("bpmnkit:outputCollection")) != bool(node.get("bpmnkit:outputElement")):
        reader.error(node, "outputCollection and outputElement go together", "set both")
    output = _variable_or_expression(node, node.get("bpmnkit:outputElement"), reader)
    return MultiInstance(
        sequential=reader.flag(node, "isSequential"),
        cardinality=cardinality or (None if collection else constant("1")),
        collection=collection,
        element_variable=element_variable if collection else None,
        completion=condition(node.first("completionCondition"), reader),
        output_collection=node.get("bpmnkit:outputCollection"),
        output_element=output,
        results=tuple(sorted(inspect(output).reads)) if output else (),
        max_active=reader.integer(node, "bpmnkit:maxActive", minimum=1),
    )


def _cardinality(loop: Node, reader: Reader) -> Expression | None:
    node = loop.first("loopCardinality")
    if node is None or not node.text:
        return None
    value = reader.expression(node, node.text)
    usable = value.constant is MISSING or reader.whole_number(node, "loopCardinality", node.text, 0) is not None
    return value if usable else None


def _variable_or_expression(node: Node, text: str | None, reader: Reader) -> Expression | None:
    if text is None:
        return None
    return reader.expression(node, text) if "{" in text else variable(text)


def _standard_loop(node: Node, reader: Reader) -> StandardLoop | None:
    repeat, limit = condition(node.first("loopCondition"), reader), node.get("loopMaximum")
    maximum = None if limit is None else reader.whole_number(node, "loopMaximum", limit, 0)
    if repeat is None and maximum is None:
        reader.warn(node, "the loop has no condition and no maximum, so the activity runs once", "set loopCondition")
        return None
    return StandardLoop(condition=repeat, test_before=reader.flag(node, "testBefore"), maximum=maximum)
