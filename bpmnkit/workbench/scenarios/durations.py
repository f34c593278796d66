"""How long to wait, as people write it."""

import re
from datetime import datetime

from bpmnkit.errors import InvalidInput
from bpmnkit.expressions import ExpressionError
from bpmnkit.expressions.schedules import to_datetime

_UNITS = {"year": "P{}Y", "month": "P{}M", "week": "P{}W", "day": "P{}D"}
_UNITS |= {"hour": "PT{}H", "minute": "PT{}M", "second": "PT{}S"}
_SHORT = {"w": "week", "d": "day", "h": "hour", "min": "minute", "s": "second", "sec": "second"}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d{1,2})?)\s*([a-z]+)[\s,]*(?:and\s+)?")


def later(text: str, now: datetime) -> datetime:
    """The time after a duration such as "2 days 3 hours" or P2DT3H, or else the date that is given."""
    words = text.strip().lower()
    amounts = _AMOUNT.findall(words) if not _AMOUNT.sub("", words) else []
    units = [_UNITS.get(_SHORT.get(unit) or unit.removesuffix("s")) for _, unit in amounts]
    periods = [unit.format(amount) for unit, (amount, _) in zip(units, amounts, strict=True) if unit]
    try:
        for period in periods if periods and all(units) else [text.strip()]:
            now = to_datetime(period, now).astimezone(now.tzinfo)
    except ExpressionError:
        raise InvalidInput(f"'{text}' is not a duration or a date; write 3 days, PT15M or 2030-01-31") from None
    return now
