"""JUEL's conversions between types."""

import math
import re
from base64 import b64encode
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import msgspec

from bpmnkit.expressions.bounds import EXACT, MAX_DIGITS, check_length
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.values import data, describe

_WHOLE = re.compile(rf"\s*[+-]?[0-9]{{1,{MAX_DIGITS}}}\s*")
_FRACTION = re.compile(r"\s*[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,4})?\s*")
_JSON = msgspec.json.Encoder(decimal_format="number")
NUMBERS = (int, float, Decimal)


def to_bool(value: Any) -> bool:
    """Null is false, and text is true only if it spells "true". A number is an error."""
    if value is True or value is False:
        return value
    if value is None or isinstance(value, str):
        return value is not None and value.lower() == "true"
    raise ExpressionError(f"{describe(value)} is neither true nor false")


def to_int(value: Any) -> int:
    """Null and empty text are 0, and a fraction is cut off."""
    if type(value) is int:
        return value
    if isinstance(value, float | Decimal) and math.isfinite(value):
        return int(value)
    return int(_numeral(value, _WHOLE, "a whole number"))


def to_float(value: Any) -> float:
    return float(value if type(value) in NUMBERS else _numeral(value, _FRACTION, "a number"))


def to_decimal(value: Any) -> Decimal:
    if isinstance(value, float):
        return Decimal(repr(value))
    return Decimal(value if type(value) in NUMBERS else _numeral(value, _FRACTION, "a number"))


def _numeral(value: Any, form: re.Pattern[str], wanted: str) -> str:
    if value is None or value == "":
        return "0"
    if isinstance(value, str) and form.fullmatch(value):
        return value
    raise ExpressionError(f"{describe(value)} is not {wanted}")


def to_moment(value: Any, zone: tzinfo | None) -> datetime:
    """A date, ISO 8601 text or milliseconds since 1970 as a datetime. `zone` applies if it has none of its own."""
    try:
        if type(value) is int:
            return datetime.fromtimestamp(value / 1000, zone)
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    except (TypeError, ValueError, OverflowError, OSError):
        raise ExpressionError(f"{describe(value)} is not a date") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def to_text(value: Any) -> str:
    """As Java prints it, but null is empty, and dates and durations are ISO 8601."""
    if type(value) is str:
        return value
    return "" if value is None else _printed(value)


def to_json(value: Any) -> str:
    try:
        return _JSON.encode(data(value)).decode()
    except (TypeError, ValueError) as error:
        raise ExpressionError(f"{describe(value)} cannot be written as JSON: {error}") from None


def join(texts: list[str], separator: str = "") -> str:
    check_length(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def _printed(value: Any) -> str:
    match value:
        case None | bool():
            return to_json(value)
        case timedelta():
            return _duration(value)
        case float():
            return _double(value)
        case list():
            return f"[{join([_printed(item) for item in value], ', ')}]"
        case dict():
            return "{" + join([f"{key}={_printed(item)}" for key, item in value.items()], ", ") + "}"
        case date():
            return value.isoformat()
        case bytes():
            return b64encode(value).decode()
    return str(data(value))


def _duration(value: timedelta) -> str:
    """In hours and never days, because a timer reads a day as a calendar day."""
    minutes, rest = divmod(abs(value), timedelta(minutes=1))
    amounts = (*divmod(minutes, 60), f"{rest.total_seconds():f}".rstrip("0").rstrip("."))
    parts = "".join(f"{amount}{unit}" for amount, unit in zip(amounts, "HMS", strict=True) if str(amount) != "0")
    return f"{'-' if value < timedelta() else ''}PT{parts or '0S'}"


def _double(value: float) -> str:
    if not math.isfinite(value):
        return str(Decimal(value))
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, exponent = f"{Decimal(repr(value)).normalize(EXACT):E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
