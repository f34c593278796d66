"""What Camunda's requests and answers look like, variables aside."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from bpmnkit import InvalidInput
from bpmnkit.server.routing import Given

T = TypeVar("T")

MOST_RESULTS = 50_000


def _refuse(value: object) -> object:
    if value:
        raise ValueError("this is not supported")
    return value


Unsupported = Annotated[Any, AfterValidator(_refuse)]
"""For a parameter that clients send empty or false when they do not use it."""
Milliseconds = Annotated[int, Field(ge=0, le=timedelta(days=365_000) // timedelta(milliseconds=1))]
Duration = Annotated[Milliseconds, Field(ge=1)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Parameters(Given):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        """Clients send null for all that they leave unset."""
        return {name: value for name, value in given.items() if value is not None} if type(given) is dict else given


class Retries(Parameters):
    retries: Count


class Listing(Parameters):
    first_result: Count = 0
    max_results: Count | None = None
    sort_by: str | None = None
    sort_order: Literal["asc", "desc"] = "asc"
    without_tenant_id: bool = False  # nothing has a tenant

    def unpaged(self) -> Self:
        """For a count, which is of all pages."""
        return self.model_copy(update={"first_result": 0, "max_results": None})

    def select(
        self, find: Callable[..., Sequence[T]], orders: Mapping[str, str], **tests: Callable[[T], bool]
    ) -> Sequence[T]:
        """`orders` maps each `sortBy` to a field of the records. `tests` are the filters that `find` lacks, by name."""
        asked = [test for name, test in tests.items() if getattr(self, name) not in (None, False)]
        if self.sort_by is not None and self.sort_by not in orders:
            raise InvalidInput(f"sortBy must be one of {', '.join(orders)}")
        field, descending = orders.get(self.sort_by or "", "id"), self.sort_order == "desc"
        end = None if self.max_results is None else self.first_result + self.max_results
        needed = end if field == "id" and not asked and end is not None else MOST_RESULTS + 1
        found = find(limit=min(needed, MOST_RESULTS + 1), order="newest" if descending else "oldest")
        if len(found) > MOST_RESULTS:
            raise InvalidInput(f"this query reads over {MOST_RESULTS:,} records; narrow it, or page it in order of id")
        kept = [record for record in found if all(test(record) for test in asked)]
        ordered = sorted(kept, key=lambda record: _rank(getattr(record, field)), reverse=descending)
        return ordered[self.first_result : end]


def _rank(value: Any) -> tuple[bool, Any]:
    return value is None, value


@lru_cache(maxsize=64)  # the tasks of a batch share their times
def date_text(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    with suppress(OverflowError):  # the calendar's first and last hours keep their offset
        moment = moment.astimezone(UTC)
    return f"{moment.replace(tzinfo=None).isoformat(timespec='milliseconds')}{moment:%z}"


def span(milliseconds: int) -> timedelta:
    return timedelta(milliseconds=milliseconds)
