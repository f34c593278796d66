"""What answers in place of services, called processes and conditions that are not there."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bpmnkit.errors import BpmnError
from bpmnkit.model import Element, Flow, Process
from bpmnkit.workbench.scenarios.format import Answer

if TYPE_CHECKING:
    from bpmnkit import Context


class Question(NamedTuple):
    kind: Literal["service", "held", "flow", "value"]
    """A held element can also be left waiting. A value is that of an expression, whose text is the `name`."""
    process: Process
    element: Element
    name: str | None = None
    flows: Sequence[Flow] = ()
    values: Sequence[Any] = ()  # likely ones, the usual first

    @property
    def key(self) -> str:
        return self.name if self.name and self.kind == "value" else self.element.id


Ask = Callable[[Question], Answer]


class StandInFailure(Exception):
    """The technical failure that a stand-in was told to have."""


class Sequel:
    """Answers in order. The last one repeats, unless it says how many `times`."""

    def __init__(self, answers: Sequence[Answer] = ()) -> None:
        self._left = deque(answers)
        self._given = 0

    def next(self, repeat: bool = True) -> Answer | None:
        if not self._left:
            return None
        answer, self._given = self._left[0], self._given + 1
        stays = repeat and len(self._left) == 1 and answer.times is None
        if not stays and self._given >= (answer.times or 1):
            self._left.popleft()
            self._given = 0
        return answer


class StandIns:
    """Answers from a script. What that leaves open goes to `ask`, if there is someone to ask."""

    def __init__(self, script: Mapping[str, Sequence[Answer]], ask: Ask | None = None) -> None:
        self._ask = ask
        self._script = {
            (key, picks): Sequel(own)
            for key, answers in script.items()
            for picks in (True, False)
            if (own := [answer for answer in answers if (answer.takes is not None) == picks])
        }
        self.given: dict[str, list[Answer]] = defaultdict(list)
        self.asked: dict[str, Question] = {}

    def answer(self, question: Question) -> Answer | None:
        self.asked.setdefault(question.key, question)
        answer = self.scripted(question.key, question.name, picks=question.kind == "flow")
        if answer is None and self._ask:
            answer = self._ask(question)
        if answer is not None:
            self.given[question.key].append(answer)
        return answer

    def scripted(self, *keys: str | None, picks: bool = False) -> Answer | None:
        for key in keys:
            if sequel := self._script.get((key or "", picks)):
                return sequel.next(repeat=self._ask is None) or (None if self._ask or picks else Answer())
        return None

    def covers(self, *keys: str | None) -> bool:
        return any((key, False) in self._script for key in keys)


def variables_of(answer: Answer) -> dict[str, Any]:
    return dict(answer.returns) if isinstance(answer.returns, Mapping) else {}


def act(answer: Answer, ctx: "Context", result_variable: str | None = None) -> Any:
    """Do as a handler what the answer says."""
    if answer.fails is not None:
        raise StandInFailure(answer.fails)
    variables = variables_of(answer)
    if answer.error is not None:
        raise BpmnError(answer.error, answer.message, variables)
    if result_variable not in variables:
        return answer.returns
    result = variables.pop(result_variable)
    ctx.update(variables)
    return result
