"""What a user task declares that it shows and accepts: `ioSpecification` and data associations."""

from collections.abc import Iterator

from msgspec.structs import replace

from bpmnkit.expressions import variable
from bpmnkit.model import MISSING, Expression, OutputSet, Parameter, UserTask
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader


def with_declared_data(task: UserTask, node: Node, reader: Reader) -> UserTask:
    specification = node.first("ioSpecification") or Node("ioSpecification")
    targets = _targets(node, reader)
    names = {key: name or targets.get(key, key) for key, name in _names(specification, "dataOutput").items()}
    return replace(
        task,
        data_inputs=tuple(_inputs(node, _names(specification, "dataInput"), reader)),
        data_outputs={name: targets.get(key, name) for key, name in names.items()} or None,
        output_sets=_output_sets(specification, names, reader),
    )


def _names(specification: Node, tag: str) -> dict[str, str | None]:
    return {node.get("id") or node.get("name") or "": node.get("name") for node in specification.all(tag)}


def _inputs(node: Node, declared: dict[str, str | None], reader: Reader) -> Iterator[Parameter]:
    associations = [(child.text_of("targetRef"), child) for child in node.all("dataInputAssociation")]
    feeding = dict(associations)
    for key, name in declared.items():
        association = feeding.get(key) or Node("dataInputAssociation")
        source = _variable(association, "sourceRef", reader)
        value = _computed(association, reader) or variable(source or name or key, optional=True)
        yield Parameter(name=name or source or key, value=value)
    # Camunda Modeler declares no inputs: it points a drawn association at a placeholder property.
    for target, association in associations:
        if target not in declared and (source := _variable(association, "sourceRef", reader)):
            yield Parameter(name=source, value=variable(source, optional=True))


def _computed(association: Node, reader: Reader) -> Expression | None:
    assignment = association.first("assignment")
    text = association.text_of("transformation") or (assignment.text_of("from") if assignment else None)
    value = reader.expression(association, text) if text else None
    if value is not None and value.constant is not MISSING:
        reader.warn(association, f"'{text}' is not an expression, so the data is passed as it is")
        return None
    return value


def _targets(node: Node, reader: Reader) -> dict[str, str]:
    """The variable that each associated output is written to."""
    return {
        source.text: target
        for association in node.all("dataOutputAssociation")
        if (target := _variable(association, "targetRef", reader))
        for source in association.all("sourceRef")
    }


def _variable(association: Node, end: str, reader: Reader) -> str | None:
    """A data object or a property stands for the variable of its name. An undeclared reference is that name."""
    reference = association.text_of(end)
    data = reader.declared["data"].get(reference or "")
    if data is None:
        return reference
    referred = reader.declared["data"].get(data.get("dataObjectRef") or "")
    return data.get("name") or (referred.get("name") if referred else None) or reference


def _output_sets(specification: Node, names: dict[str, str], reader: Reader) -> tuple[OutputSet, ...]:
    sets = []
    for node in specification.all("outputSet"):
        optional = _members(node, "optionalOutputRefs", names, reader)
        members = _members(node, "dataOutputRefs", names, reader)
        sets.append(
            OutputSet(required=tuple(name for name in members if name not in optional), optional=tuple(optional))
        )
    return tuple(sets) if any(found.required or found.optional for found in sets) else ()


def _members(node: Node, tag: str, names: dict[str, str], reader: Reader) -> dict[str, None]:
    for reference in node.all(tag):
        if reference.text not in names:
            cause = f"the output set lists '{reference.text}', which is not a dataOutput of the task"
            reader.unfinished(reference, cause, reader.suggest(reference.text, names))
    return dict.fromkeys(names[reference.text] for reference in node.all(tag) if reference.text in names)
