"""What operators' pages show of a model: its diagram, and the names of its elements."""

from collections.abc import Collection, Mapping

from markupsafe import Markup

from bpmnkit import Engine, ModelError, NotFound
from bpmnkit.diagram import Overlay, draw
from bpmnkit.records import Definition


class Model:
    def __init__(self, engine: Engine, definition_id: str) -> None:
        self._engine = engine
        self.definition: Definition = engine.definitions.get(definition_id)
        self.title = self.definition.name or self.definition.process
        self.elements = engine.definitions.graph(self.definition.id).elements

    def name(self, element_id: str) -> str:
        element = self.elements.get(element_id)
        return element.name if element and element.name else element_id

    def diagram(self, tokens: Mapping[str, int], incidents: Mapping[str, int], visited: Collection[str] = ()) -> Markup:
        """The only markup that no template escapes: `draw` has done that. Empty if the model cannot be drawn."""
        overlay = Overlay(visited=visited, active=tokens.keys(), tokens=tokens, incidents=incidents)
        definition, source = self.definition, self._engine.definitions.source(self.definition.id)
        try:
            return Markup(draw(source, definition.file, process=definition.process, overlay=overlay))
        except (ModelError, NotFound):
            return Markup()


def titles(engine: Engine) -> dict[str, str]:
    """Each process's name by its id, in the order of the alphabet."""
    named = ((one.process, one.name or one.process) for one in engine.definitions.list(latest=True))
    return dict(sorted(named, key=lambda pair: pair[1].casefold()))
