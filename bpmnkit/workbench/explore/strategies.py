"""How a pilot's choices are made."""

import random
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from copy import copy

from bpmnkit.workbench.explore.pilot import Label

Tape = tuple[Label, ...]


class Choices:
    """Follows a tape as far as it fits, and makes its other choices by the rule of the subclass."""

    def __init__(self, tape: Tape = ()) -> None:
        self._tape = deque(tape)
        self.made: list[tuple[Sequence[Label], int]] = []
        self.counts = Counter[Label]()

    def __call__(self, labels: Sequence[Label]) -> int:
        if len(labels) == 1:
            return 0
        follows = self._tape and self._tape[0] in labels
        index = labels.index(self._tape.popleft()) if follows else self.free(labels)
        self.made.append((labels, index))
        self.counts[labels[index]] += 1
        return index

    def free(self, labels: Sequence[Label]) -> int:
        """The usual choice, and on coming round again the next one, so that loops are left."""
        return min(range(len(labels)), key=lambda index: self.counts[labels[index]])

    def again(self) -> "Choices":
        """The same choices, for a play that may get further."""
        repeated = copy(self)
        repeated._tape, repeated.made = deque([*self.tape, *self._tape]), []
        self.counts.subtract(self.tape)
        return repeated

    @property
    def tape(self) -> Tape:
        return tuple(labels[index] for labels, index in self.made)


class Curious(Choices):
    """Prefers what all plays so far have tried least."""

    def __init__(self, tape: Tape, counts: Counter[Label]) -> None:
        super().__init__(tape)
        self.counts = counts


class Wandering(Choices):
    def __init__(self, tape: Tape, chance: random.Random) -> None:
        super().__init__(tape)
        self._chance = chance

    def free(self, labels: Sequence[Label]) -> int:
        return super().free(labels) if self._chance.random() < 0.6 else self._chance.randrange(len(labels))


class Frontier:
    """The ways that no play has gone yet. Options never tried come first, nearest the start; then others, by lot."""

    def __init__(self) -> None:
        self._counts = Counter[Label]()
        self._chance = random.Random(0)
        self._untried: deque[tuple[Tape, int, Label]] = deque()
        self._others: list[tuple[Tape, int, Label]] = []
        self._known: set[Label] = set()

    def __len__(self) -> int:
        return len(self._untried) + len(self._others)

    @property
    def has_untried(self) -> bool:
        return bool(self._untried)

    def extend(self, choices: Choices, given: int, promising: bool) -> None:
        """Note the turnings of a play, past the `given` choices of its tape."""
        tape = choices.tape
        for position, label in _turnings(choices, given):
            is_new = label not in self._known or (promising and position >= len(tape) - 3)
            (self._untried if is_new else self._others).append((tape, position, label))
            self._known.add(label)

    def next(self) -> tuple[Tape, Choices]:
        if self._untried:
            tape, position, label = self._untried.popleft()
            return (tape := (*tape[:position], label)), Curious(tape, self._counts)
        tape, position, label = self._others.pop(self._chance.randrange(len(self._others)))
        return (tape := (*tape[:position], label)), Wandering(tape, self._chance)


def _turnings(choices: Choices, given: int) -> Iterator[tuple[int, Label]]:
    for position, (labels, index) in enumerate(choices.made[given:], given):
        yield from ((position, label) for number, label in enumerate(labels) if number != index)
