"""Questions in a terminal, and the words that may be typed at any of them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import assignments

HELP = """\
  2              do what is listed under that number; Enter alone is 1
  2 amount=500   the same, with variables
  1,3            take several flows
  error CODE     let the service, or the first task, raise this error
  set amount=5   change a variable
  wait 2 days    let time pass
  vars           show the variables
  back           take back the last answer
  quit           stop here"""
_NUMBERS = re.compile(r"[0-9]{1,4}(?:\s*,\s*[0-9]{1,4})*\b\.?")
_NAME_OR_QUOTE = re.compile(r'"(?:[^"\\]|\\.)*"|(?:^|[\s,]+)([^\s=,"]+)\s*=\s*')


class Terminal(Protocol):
    def say(self, *lines: str) -> None: ...

    def read(self, prompt: str) -> str:
        """Raises `EOFError`."""

    def value(self, text: str) -> Any: ...


class Leave(BaseException):
    """Out of a question, through the engine's running step. No error event may catch it."""


class Back(Leave):
    pass


class Reply(NamedTuple):
    """Options that were picked, or else a word with what follows it."""

    numbers: Sequence[int]
    variables: dict[str, Any]
    word: str = ""
    rest: str = ""


class Prompts:
    def __init__(self, terminal: Terminal, variables: Callable[[], dict[str, Any]], can_go_back: bool) -> None:
        self._terminal, self._variables, self._can_go_back = terminal, variables, can_go_back

    def pick(self, heading: str, options: Sequence[str], words: Sequence[str] = ()) -> Reply:
        self._terminal.say(heading, *(f"  {number}. {option}" for number, option in enumerate(options, 1)))
        while True:
            with suppress(InvalidInput):
                return self._reply(self.text("> "), len(options), words)
            self._terminal.say("That is not one of the choices. Type a number, or help.")

    def _reply(self, text: str, count: int, words: Sequence[str]) -> Reply:
        first, rest = (*text.split(None, 1), "", "")[:2]
        if (word := first.lower()) in words and rest:
            return Reply((), self._pairs(rest) if word == "set" else {}, word, rest)
        picked = _NUMBERS.match(text)
        numbers = [int(number) - 1 for number in re.findall("[0-9]+", picked[0])] if picked else [0]
        if not all(0 <= number < count for number in numbers):
            raise InvalidInput(text)
        return Reply(numbers, self._pairs(text[picked.end() if picked else 0 :].strip()))

    def _pairs(self, text: str) -> dict[str, Any]:
        """A value runs up to the next `name=` that is not in quotes."""
        names = [found for found in _NAME_OR_QUOTE.finditer(text) if found[1]]
        starts = [*(found.start() for found in names), len(text)]
        if starts[0]:
            raise InvalidInput(text)
        return {n[1]: self._terminal.value(text[n.end() : end]) for n, end in zip(names, starts[1:], strict=True)}

    def value(self, prompt: str) -> list[Any]:
        """Empty if nothing was typed."""
        return [self._terminal.value(text)] if (text := self.text(prompt)) else []

    def text(self, prompt: str) -> str:
        while True:
            try:
                text = self._terminal.read(prompt).strip()
            except (EOFError, KeyboardInterrupt):
                raise Leave from None
            match text.lower():
                case "quit" | "exit":
                    raise Leave
                case "back" if self._can_go_back:
                    raise Back
                case "back":
                    self._terminal.say("With --app or --db there is no way back: what was done has really been done.")
                case "help" | "?":
                    self._terminal.say(HELP)
                case "vars":
                    self._terminal.say(f"Variables: {assignments(self._variables())}")
                case _:
                    return text
