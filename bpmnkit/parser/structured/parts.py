"""The BPMN that each part of an element's entry stands for."""

import json
from collections.abc import Iterator

from bpmnkit.parser.node import Node
from bpmnkit.parser.structured.entry import Entry

_MULTI_INSTANCE = {
    "sequential": "isSequential",
    **{key: f"camunda:{key}" for key in ("collection", "elementVariable")},
    **{key: f"bpmnkit:{key}" for key in ("outputCollection", "outputElement", "maxActive")},
}


def extensions(entry: Entry) -> Iterator[Node]:
    yield from entry["retryCycle"].leaf("camunda:failedJobRetryTimeCycle")
    for key, tag in (("listeners", "camunda:executionListener"), ("taskListeners", "camunda:taskListener")):
        for listener in entry[key].items():
            yield listener.node(tag, **listener.attributes({"event": "event", "handler": "class"}))
    if mapping := entry["ioMapping"]:
        sides = [_mapping(item, side) for side in ("input", "output") for item in mapping[f"{side}s"].items()]
        yield mapping.node("bpmnkit:ioMapping", *sides)
    if table := entry["properties"]:
        rows = [table.node("camunda:property", name=name, value=table[name].text) for name in table.data]
        yield table.node("camunda:properties", *rows)
    if schema := entry["formSchema"]:
        yield schema.node("bpmnkit:formSchema", text=json.dumps(schema.data))
    yield from _transfers(entry)


def _mapping(entry: Entry, side: str) -> Node:
    return entry.node(f"bpmnkit:{side}", _value(entry["source"]), target=entry["target"].text)


def _value(entry: Entry) -> Node:
    if isinstance(entry.data, list):
        return entry.node("camunda:list", *map(_value, entry.items()))
    if isinstance(entry.data, dict):
        rows = [entry.node("camunda:entry", _value(entry[key]), key=key) for key in entry.data]
        return entry.node("camunda:map", *rows)
    # Blank text means null in XML, and here it means itself.
    return entry.node("camunda:value", text=entry.data or "{{''}}" if isinstance(entry.data, str) else entry.source)


def _transfers(entry: Entry) -> Iterator[Node]:
    if key := entry["businessKey"]:
        yield key.node("camunda:in", businessKey=key.text)
    for side in ("in", "out"):
        for item in entry[side].items():
            if item.data == "all":
                yield item.node(f"camunda:{side}", variables="all")
            else:
                yield item.node(f"camunda:{side}", _value(item["source"]), target=item["target"].text)


def multi_instance(entry: Entry) -> Iterator[Node]:
    if loop := entry["multiInstance"]:
        texts = loop["cardinality"].leaf("loopCardinality") + loop["completionCondition"].leaf("completionCondition")
        yield loop.node("multiInstanceLoopCharacteristics", *texts, **loop.attributes(_MULTI_INSTANCE))


def declared_data(entry: Entry) -> Iterator[Node]:
    inputs, outputs = entry["dataInputs"].items(), entry["dataOutputs"].items()
    declared = [item.node("dataInput", name=_name(item)) for item in inputs]
    declared += [item.node("dataOutput", name=_name(item)) for item in outputs]
    required = [item.node("dataOutputRefs", text=_name(item)) for item in outputs if item["required"].data]
    optional = [item.node("optionalOutputRefs", text=_name(item)) for item in outputs if not item["required"].data]
    if declared:
        yield entry.node("ioSpecification", *declared, entry.node("outputSet", *required, *optional))
    for item in inputs:
        if source := item["source"]:
            origin = source.leaf("transformation" if "{{" in source.text else "sourceRef")
            yield item.node("dataInputAssociation", *origin, item.node("targetRef", text=_name(item)))
    for item in outputs:
        if target := item["target"]:
            yield item.node(
                "dataOutputAssociation", item.node("sourceRef", text=_name(item)), *target.leaf("targetRef")
            )


def _name(item: Entry) -> str:
    return (item["name"] or item).text
