"""Elements under the names that a modeler knows."""

from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from bpmnkit.errors import InvalidInput
from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Element, Flow, Process


def spelling(name: str) -> str:
    """What remains of a name whatever its letter case, spacing and line breaks."""
    return " ".join(normalize("NFKC", name).replace("\u2019", "'").split()).casefold()


def is_named(thing: Process | Element | Flow, text: str) -> bool:
    return thing.id == text.strip() or spelling(thing.name or "") == spelling(text) != ""


def title(thing: Process | Element | Flow) -> str:
    return " ".join((thing.name or "").split()) or thing.id


class Names:
    """Where processes share an element's id, the first one's element has it."""

    def __init__(self, processes: Iterable[Process]) -> None:
        self.elements: dict[str, Element] = {}
        self._ids_by_name: dict[str, list[str]] = defaultdict(list)
        for element in (element for process in processes for element in process.elements.values()):
            self.elements.setdefault(element.id, element)
            if (name := spelling(element.name or "")) and element.id not in self._ids_by_name[name]:
                self._ids_by_name[name].append(element.id)

    def knows(self, text: str) -> bool:
        return text.strip() in self.elements or spelling(text) in self._ids_by_name

    def resolve(self, text: str) -> str:
        """The id of the element that has this id or this name."""
        if text.strip() in self.elements:
            return text.strip()
        ids = self._ids_by_name.get(spelling(text), [])
        if len(ids) > 1:
            raise InvalidInput(f"several elements are named '{text}'; use an id: {', '.join(ids)}")
        if not ids:
            known = [*self.elements, *map(title, self.elements.values())]
            raise InvalidInput(f"no element has the name or id '{text}'{suggestion(text, known)}")
        return ids[0]

    def label(self, id: str) -> str:
        """An element's name if `resolve` leads back from it, and else its id."""
        name = self.title(id)
        return name if self._ids_by_name.get(spelling(name)) == [id] and name not in self.elements else id

    def title(self, id: str) -> str:
        return title(self.elements[id]) if id in self.elements else id
