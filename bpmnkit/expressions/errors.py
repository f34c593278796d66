"""What goes wrong in an expression, a script or a schedule."""

from collections.abc import Iterable


class ExpressionError(Exception):
    """An expression cannot be read or has no value. `expression` is its source, once that is known."""

    def __init__(self, cause: str, expression: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.expression = expression

    def __str__(self) -> str:
        return self.cause if self.expression is None else f"{self.cause}, in {shorten(self.expression, 200)}"


class UnknownVariable(ExpressionError):
    """A name is neither a variable nor an exposed object."""

    def __init__(self, name: str, known: Iterable[str] = ()) -> None:
        super().__init__(f"there is no variable or exposed object '{name}'{suggestion(name, known)}")
        self.name = name
        self.args = (name,)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known name is close."""
    return f" (did you mean '{close}'?)" if (close := closest(name, known)) else ""


def closest(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {_letters(other): other for other in known}
    close = get_close_matches(_letters(name[:100]), spellings, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def shorten(text: str, length: int = 60) -> str:
    return " ".join(text[:length].split()) + ("..." if len(text) > length else "")
