import pytest

from bpmnkit.errors import ModelError
from bpmnkit.parser import parse
from tests.bpmn import line, model


def process(content, **options):
    (only,) = parse(content, **options).processes
    return only


def element(xml, declarations="", **options):
    """The element with the id `x`, compiled between a start and an end event."""
    return process(model(line(xml), declarations=declarations), **options).elements["x"]


def problems(content, *arguments, **options):
    with pytest.raises(ModelError) as caught:
        parse(content, *arguments, **options)
    return caught.value.problems


def problem(content, *arguments, **options):
    (only,) = problems(content, *arguments, **options)
    return only


def extended(tag, extensions, attributes="", body=""):
    return f'<{tag} id="x" {attributes}><extensionElements>{extensions}</extensionElements>{body}</{tag}>'


def texts(parameters):
    return {parameter.name: parameter.value.text for parameter in parameters}
