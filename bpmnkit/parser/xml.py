"""The one place where bytes become XML: no entities, no network, and limits on size and depth."""

import re

from lxml import etree

from bpmnkit.limits import Limits
from bpmnkit.parser.node import BPMN
from bpmnkit.parser.report import check_size, refusal

# Pasted files often start with a blank line, which XML forbids before the declaration.
_SPACE_BEFORE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml [^>]*>)")
# .NET declares UTF-16 in text that is then saved as UTF-8. Real UTF-16 would not match these single bytes.
_FALSE_UTF_16 = re.compile(rb"""\A((?:\xef\xbb\xbf)?<\?xml [^>]{0,40}encoding=["'])utf-16""", re.IGNORECASE)
_PARSER_DEPTH = 256  # libxml2 stops here by itself


def is_xml(content: bytes) -> bool:
    """Whether the first character after any byte order mark and spaces is `<`."""
    return content.lstrip(b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n").startswith(b"<")


def read_bpmn(content: bytes, name: str = "<bytes>", limits: Limits = Limits()) -> etree._Element:
    """The `definitions` of a file in any encoding that it declares. Raises `ModelError`."""
    check_size(len(content), name, limits)
    content = _SPACE_BEFORE_DECLARATION.sub(rb"\2\1", content, count=1)
    root = _well_formed(_FALSE_UTF_16.sub(rb"\1utf-8", content, count=1), name)
    if root.getroottree().docinfo.internalDTD is not None:
        raise refusal(name, "the file has a DOCTYPE, and entities are not read", "remove the DOCTYPE")
    if too_deep := root.xpath("/*" * (min(limits.model_depth, _PARSER_DEPTH) + 1)):
        cause = f"elements are nested more than {limits.model_depth} deep"
        raise refusal(name, cause, "flatten the model or raise Limits.model_depth", too_deep[0].sourceline)  # type: ignore[index, union-attr, arg-type]
    if root.tag != f"{{{BPMN}}}definitions":
        fix = f"the root must be 'definitions' in the namespace {BPMN}"
        raise refusal(name, f"the file is not BPMN 2.0: its root is {root.tag}", fix, root.sourceline)  # type: ignore[arg-type]
    return root


def _well_formed(content: bytes, name: str) -> etree._Element:
    # Recovery is on only because some modelers write namespace names with spaces; any other fault is refused.
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, recover=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError:
        root = None
    for fault in parser.error_log.filter_from_errors():
        if fault.type_name != "WAR_NS_URI":
            fix = "save it in the encoding that its first line declares" if "ENCODING" in fault.type_name else None
            raise refusal(name, f"the XML is not well-formed: {fault.message.strip()}", fix, fault.line)
    if root is None:
        raise refusal(name, "the file is empty")
    return root
