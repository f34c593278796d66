"""What the routes of /v1 share."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Depends, Header, Request, Response
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field

from bpmnkit import InvalidInput
from bpmnkit.server.routing import Given, reply
from bpmnkit.services.credentials import Principal

T = TypeVar("T")

PageSize = Annotated[int, Field(ge=1, le=200)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Span = Annotated[timedelta, Field(description="Seconds, or an ISO 8601 duration.")]
Variables = dict[str, Any]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]


def _with_plus(text: str) -> str:
    """In a query, the + of an offset arrives as a space unless it was escaped."""
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)


QueryTime = Annotated[AwareDatetime, BeforeValidator(_with_plus)]


async def _refuse_key(request: Request) -> None:
    if "idempotency-key" in request.headers:
        raise InvalidInput("Idempotency-Key cannot be honoured here: a repeat of this request would act again")


UNREPEATABLE = [Depends(_refuse_key)]


class Why(Given):
    """An operator's act. Its fields have the names of the verb's arguments."""

    reason: str | None = None

    def by(self, caller: Principal) -> dict[str, Any]:
        return dict(self) | {"actor": caller.name}


class Data(BaseModel, Generic[T]):
    data: list[T]


class Page(Data[T], Generic[T]):
    next: str | None = Field(description="The `after` of the next page, if there is one.")


class Paging(Given):
    page_size: PageSize = 50
    after: str | None = None
    order: Literal["newest", "oldest"] = "newest"


def page(find: Callable[..., Sequence[Any]], query: Paging) -> Response:
    """The query's fields are the filters of `find`, under the same names."""
    size = query.page_size
    found = find(limit=size + 1, **query.model_dump(exclude={"page_size"}, exclude_none=True))
    return reply({"data": found[:size], "next": found[size - 1].id if len(found) > size else None})
