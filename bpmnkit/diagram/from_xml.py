"""Reads nodes and links from BPMN XML. It validates nothing: a model that cannot run can still be drawn."""

from collections import Counter
from collections.abc import Iterator, Mapping

from lxml.etree import _Element as Xml

from bpmnkit.diagram.figures import FAMILIES, SUBPROCESSES, Document, Family, Link, Node
from bpmnkit.diagram.interchange import is_true, read_planes, reference

_LINKS = ("sequenceFlow", "messageFlow", "association", "dataInputAssociation", "dataOutputAssociation")
_GLOBAL_TASKS = {
    "globalTask": "task",
    "globalUserTask": "userTask",
    "globalManualTask": "manualTask",
    "globalScriptTask": "scriptTask",
    "globalBusinessRuleTask": "businessRuleTask",
}


def read_document(root: Xml) -> Document:
    reader = _Reader(root)
    _make_up_ids(reader.all(*FAMILIES, *_LINKS))
    nodes = {node.id: node for node in map(reader.node, reader.all(*FAMILIES))}
    links = {link.id: link for link in map(reader.link, reader.all(*_LINKS))}
    return Document(nodes=nodes, links=links, planes=read_planes(root, nodes, links))


def _make_up_ids(elements: Iterator[Xml]) -> None:
    """Ids are optional in BPMN. A flow without one gets the id that the engine knows it by."""
    counts: Counter[str] = Counter()
    for xml in elements:
        if not _id(xml):
            ends = f"{reference(xml.get('sourceRef'))}-{reference(xml.get('targetRef'))}"
            stem = ends if _kind(xml) == "sequenceFlow" else _kind(xml)
            counts[stem] += 1
            xml.set("id", f"{stem}#{counts[stem]}")


def _kind(xml: Xml) -> str:
    return str(xml.tag).rpartition("}")[2]


def _id(xml: Xml) -> str:
    return xml.get("id", "").strip()


def _text(xml: Xml | None) -> str:
    return "" if xml is None else str(xml.xpath("string()")).strip()


class _Reader:
    def __init__(self, root: Xml) -> None:
        self.root = root
        self.namespace = root.tag.removesuffix(_kind(root))
        self.by_id: Mapping[str, Xml] = {_id(xml): xml for xml in root.iter(f"{self.namespace}*") if _id(xml)}

    def all(self, *kinds: str) -> Iterator[Xml]:
        return self.root.iter(*(self.namespace + kind for kind in kinds))

    def follow(self, xml: Xml, attribute: str) -> Xml | None:
        return self.by_id.get(reference(xml.get(attribute)))

    def node(self, xml: Xml) -> Node:
        kind = "eventSubProcess" if is_true(xml.get("triggeredByEvent")) else _kind(xml)
        scopes = (_id(above) for above in xml.iterancestors() if _kind(above) in ("process", *SUBPROCESSES))
        return Node(
            id=_id(xml),
            kind=kind,
            name=self.name(xml),
            parent=next(scopes, None),
            icon=self.icon(xml, kind),
            markers=tuple(self.markers(xml)),
            interrupting=is_true(xml.get("cancelActivity" if kind == "boundaryEvent" else "isInterrupting", "true")),
            attached_to=reference(xml.get("attachedToRef")) or None,
            process=reference(xml.get("processRef")) or None,
            members=tuple(map(_text, xml.findall("{*}flowNodeRef"))) if kind == "lane" else (),
        )

    def name(self, xml: Xml) -> str:
        if _kind(xml) == "textAnnotation":
            return _text(xml.find("{*}text"))
        if (category := self.follow(xml, "categoryValueRef")) is not None:
            return category.get("value", "")
        name = xml.get("name", "").strip() or self.data(xml).get("name", "")
        state = xml.find("{*}dataState") if FAMILIES[_kind(xml)] is Family.DATA else None
        suffix = "" if state is None or not state.get("name") else f"[{state.get('name')}]"
        return name if suffix in name else f"{name}\n{suffix}"

    def data(self, xml: Xml) -> Xml:
        """The data object or store that a reference stands for; anything else stands for itself."""
        return self.by_id.get(reference(xml.get("dataObjectRef") or xml.get("dataStoreRef")), xml)

    def icon(self, xml: Xml, kind: str) -> str | None:
        if FAMILIES[kind] is Family.EVENT:
            return self.trigger(xml)
        if kind == "eventSubProcess":
            return next(map(self.trigger, xml.findall("{*}startEvent")), None)
        if kind == "callActivity" and (called := self.follow(xml, "calledElement")) is not None:
            return _GLOBAL_TASKS.get(_kind(called), kind)
        if kind == "eventBasedGateway" and xml.get("eventGatewayType") == "Parallel":
            return "parallelEventGateway"
        if kind in ("eventBasedGateway", "receiveTask") and is_true(xml.get("instantiate")):
            return f"{kind}Start"
        return kind

    def trigger(self, event: Xml) -> str | None:
        shared = [self.by_id.get(reference(ref.text), ref) for ref in event.findall("{*}eventDefinitionRef")]
        kinds = map(_kind, [*event.findall(f"{self.namespace}*"), *shared])
        triggers = [kind.removesuffix("EventDefinition") for kind in kinds if kind.endswith("EventDefinition")]
        if len(triggers) > 1:
            return "parallelMultiple" if is_true(event.get("parallelMultiple")) else "multiple"
        return triggers[0] if triggers else None

    def markers(self, xml: Xml) -> Iterator[str]:
        if xml.find("{*}standardLoopCharacteristics") is not None:
            yield "loop"
        if (instances := xml.find("{*}multiInstanceLoopCharacteristics")) is not None:
            yield "sequential" if is_true(instances.get("isSequential")) else "parallel"
        multiplicity = xml.find("{*}participantMultiplicity")
        if is_true(self.data(xml).get("isCollection")) or (
            multiplicity is not None and multiplicity.get("maximum") != "1"
        ):
            yield "parallel"
        if is_true(xml.get("isForCompensation")):
            yield "compensation"
        if _kind(xml) == "adHocSubProcess":
            yield "adHoc"

    def link(self, xml: Xml) -> Link:
        if _kind(xml).startswith("data"):
            return self.data_link(xml)
        source, condition = self.follow(xml, "sourceRef"), xml.find("{*}conditionExpression")
        return Link(
            id=_id(xml),
            kind=_kind(xml),
            source=reference(xml.get("sourceRef")),
            target=reference(xml.get("targetRef")),
            name=xml.get("name", "").strip(),
            condition=None if condition is None else _text(condition),
            default=source is not None and reference(source.get("default")) == _id(xml),
            direction=xml.get("associationDirection", "none").lower() if _kind(xml) == "association" else "one",
        )

    def data_link(self, xml: Xml) -> Link:
        owner = _id(next(xml.iterancestors()))
        if _kind(xml) == "dataInputAssociation":
            return Link(id=_id(xml), kind="association", source=_text(xml.find("{*}sourceRef")), target=owner)
        return Link(id=_id(xml), kind="association", source=owner, target=_text(xml.find("{*}targetRef")))
