"""The tree that the compiler reads: BPMN with fixed prefixes, whatever the file's format and namespaces."""

from collections.abc import Iterator
from functools import lru_cache

from lxml import etree
from msgspec import Struct, field

BPMN = "http://www.omg.org/spec/BPMN/20100524/MODEL"
_PREFIXES = {
    BPMN: "",
    "http://camunda.org/schema/1.0/bpmn": "camunda:",
    "http://activiti.org/bpmn": "camunda:",
    "http://www.camunda.com/fox": "camunda:",
    "http://operaton.org/schema/1.0/bpmn": "camunda:",
    "http://cibseven.org/schema/1.0/bpmn": "camunda:",
    "http://camunda.org/schema/zeebe/1.0": "zeebe:",
    "urn:bpmnkit": "bpmnkit:",
}
_DETAILS = ("extensionElements", "EventDefinition", "Characteristics", "Expression", "Specification", "Association")
_DIAGRAM = "{http://www.omg.org/spec/BPMN/20100524/DI}BPMNDiagram"


class Node(Struct, eq=False):
    """BPMN's own names have no prefix. Those of a vendor that we do not know have `vendor:`."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: "list[Node]" = field(default_factory=list)
    text: str = ""
    line: int | None = None
    id: str | None = None  # of the element that a problem here belongs to

    @property
    def local_name(self) -> str:
        return self.tag.rpartition(":")[2]

    def get(self, name: str) -> str | None:
        """An attribute without the spaces around it. Modelers leave blank ones behind, which count as absent."""
        value = self.attributes.get(name)
        return (value.strip() or None) if value else None

    def reference(self, name: str) -> str | None:
        """An attribute that names an id, which XML allows to carry a prefix."""
        value = self.get(name)
        return value and value.rpartition(":")[2]

    def all(self, tag: str) -> "list[Node]":
        return [child for child in self.children if child.tag == tag]

    def first(self, tag: str) -> "Node | None":
        for child in self.children:
            if child.tag == tag:
                return child
        return None

    def text_of(self, tag: str) -> str | None:
        child = self.first(tag)
        return (child.text or None) if child else None

    @property
    def extensions(self) -> "Node":
        return self.first("extensionElements") or _NO_EXTENSIONS

    def walk(self) -> "Iterator[Node]":
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


_NO_EXTENSIONS = Node("extensionElements")


def from_xml(element: etree._Element, owner: str | None = None, is_detail: bool = False) -> Node:
    """The ids inside extensions, event definitions and the like are not the ones that a modeler knows."""
    tag = _fixed_name(element.tag)
    if tag == "vendor:ioMapping" and "stateway" in f"{element.prefix}{element.tag}".lower():
        tag = "stateway:ioMapping"
    attributes = {_fixed_name(key): str(value) for key, value in element.items()}
    is_detail = is_detail or tag.endswith(_DETAILS)
    owner = owner if is_detail else attributes.get("id", "").strip() or owner
    children = [from_xml(child, owner, is_detail) for child in element if child.tag != _DIAGRAM]
    return Node(tag, attributes, children, _text(element, tag), element.sourceline, owner)  # type: ignore[arg-type]


def _text(element: etree._Element, tag: str) -> str:
    text = element.text or ""
    if len(element):
        text += "".join([child.tail or "" for child in element])
    # The indentation of a script's first line has a meaning in Python.
    return text if tag.endswith("script") and not text.isspace() else text.strip()


@lru_cache(maxsize=1024)
def _fixed_name(qualified: str) -> str:
    namespace, _, name = qualified.rpartition("}")
    return _PREFIXES.get(namespace.strip("{/ ").replace("https:", "http:"), "vendor:") + name if namespace else name
