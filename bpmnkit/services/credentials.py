"""`engine.credentials`: API keys for operators, signed tokens for end users, and browser sessions for both."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from secrets import token_urlsafe
from time import monotonic
from typing import Any

import sqlalchemy as sa
from msgspec import json
from pydantic import Field

from bpmnkit.actor import Actor
from bpmnkit.checks import check_key, span_micros
from bpmnkit.clock import to_datetime, to_micros
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.ids import new_id
from bpmnkit.persistence.sql import Insert
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.access import api_keys, passes, signing_secrets
from bpmnkit.records import Record

TOKEN_TTL = timedelta(hours=8)
CODE_TTL = timedelta(minutes=15)
SESSION_TTL = timedelta(hours=12)
TRUST_SECONDS = 2.0  # how long a credential goes on working here after another process has revoked it
_REMEMBERED = 10_000

KEY, CODE, SESSION = "bpk_", "bpc_", "bps_"  # a prefix says what a secret is, to us and to scanners for leaks
_AUDIENCE = "bpmnkit"
_ADD_SECRET = Insert(signing_secrets, ignore=True)


class ApiKey(Record):
    name: str
    created_at: datetime


class NewApiKey(ApiKey):
    secret: str = Field(repr=False)
    """The key itself, which cannot be read again."""


@dataclass(frozen=True)
class Principal:
    """Whom a credential stands for: an end user, or without an `actor` an operator, who may do everything."""

    actor: Actor | None
    may_start: Collection[str] = ()
    key: ApiKey | None = None
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        if isinstance(self.may_start, str):
            raise InvalidInput('may_start must be a list of processes, as in may_start=["expense"]')

    @property
    def is_operator(self) -> bool:
        return self.actor is None

    @property
    def name(self) -> str:
        return self.actor.id if self.actor else self.key.name if self.key else "operator"

    @property
    def identity(self) -> str:
        """Tells callers apart, where a user and a key may have one name."""
        return f"user:{self.actor.id}" if self.actor else f"key:{self.key.id if self.key else ''}"

    def can_start(self, process: str) -> bool:
        return self.is_operator or process in self.may_start


@dataclass(slots=True)
class _Trust:
    principal: Principal
    since: float
    renewing: bool = False


class Credentials:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._verified: dict[str, _Trust] = {}

    # API keys

    def create_key(self, name: str) -> NewApiKey:
        check_key("a key's name", name, optional=False)
        if not name.strip():
            raise InvalidInput("a key needs a name, under which its acts are recorded")
        id, secret, now = new_id(), KEY + token_urlsafe(32), self._store.time()
        self._change(api_keys.insert().values(digest=_digest(secret), id=id, name=name, created_at=now))
        return NewApiKey(id=id, name=name, created_at=to_datetime(now), secret=secret)

    def list_keys(self) -> list[ApiKey]:
        return self._keys(sa.true())

    def revoke_key(self, id: str) -> None:
        """End a key, and the sessions and sign-in links that came from it."""
        check_key("the key's id", id, optional=False)
        if not self._revoke(api_keys.delete().where(api_keys.c.id == id)):
            raise NotFound(f"there is no API key {id!r}")

    def _keys(self, condition: sa.ColumnElement[bool]) -> list[ApiKey]:
        rows = self._store.db.select(sa.select(api_keys).where(condition).order_by(api_keys.c.id))
        return [ApiKey(id=row.id, name=row.name, created_at=to_datetime(row.created_at)) for row in rows]

    def _operator(self, condition: sa.ColumnElement[bool]) -> Principal | None:
        return next((Principal(None, key=key) for key in self._keys(condition)), None)

    # Users' tokens

    def create_token(self, actor: Actor, *, may_start: Collection[str] = (), ttl: timedelta = TOKEN_TTL) -> str:
        """A JWT that carries the actor, and the processes that they may start."""
        import jwt

        ends_at = (self._store.time() + span_micros("ttl", ttl)) // 1_000_000
        claims = json.decode(_claims(Principal(actor, may_start)))
        return jwt.encode({**claims, "aud": _AUDIENCE, "exp": ends_at}, self._signing_secret(), "HS256")

    def revoke_tokens(self) -> None:
        """End every user's tokens and sessions, by replacing the secret that signs them."""
        self._revoke(signing_secrets.delete(), passes.delete().where(passes.c.key_id.is_(None)))

    def _signing_secret(self) -> str:
        while not (rows := self._store.db.select(sa.select(signing_secrets.c.secret))):
            self._store.db.write({_ADD_SECRET: [("tokens", token_urlsafe(48))]})
        return str(rows[0].secret)

    def _read_token(self, token: str) -> Principal | None:
        import jwt

        options: Any = {"require": ["exp", "sub"], "verify_exp": False}  # the engine's clock decides
        try:
            claims = jwt.decode(token, self._signing_secret(), ["HS256"], options, audience=_AUDIENCE)
        except jwt.InvalidTokenError:
            return None
        return _user(claims, claims["exp"] * 1_000_000)

    # Browsers

    def create_sign_in_code(self, credential: str, *, ttl: timedelta = CODE_TTL) -> str:
        """A code for a link, which `open_session` takes once in place of this key or token."""
        if (principal := self._key_or_token(credential)) is None:
            raise InvalidInput("a sign-in link needs a valid API key or token")
        return self._issue(CODE, principal, ttl)

    def open_session(self, credential: str) -> str | None:
        """Trade a key, a token or a sign-in code for a session's secret. A session never outlasts its token."""
        principal = self._redeem(credential) if _is(CODE, credential) else self._key_or_token(credential)
        return self._issue(SESSION, principal, SESSION_TTL) if principal else None

    def close_session(self, session: str) -> None:
        self._revoke(passes.delete().where(passes.c.digest == _digest(session)))

    def _key_or_token(self, credential: str) -> Principal | None:
        """Not a session, which could then renew itself for ever."""
        return None if _is(SESSION, credential) else self.verify(credential)

    def _redeem(self, code: str) -> Principal | None:
        principal, use_up = self._read_pass(code), passes.delete().where(passes.c.digest == _digest(code))
        return principal if principal and self._change(use_up) else None

    def _issue(self, kind: str, principal: Principal, ttl: timedelta) -> str:
        secret, now = kind + token_urlsafe(32), self._store.time()
        holder = {"key_id": principal.key.id} if principal.key else {"claims": _claims(principal)}
        self._change(
            passes.delete().where(passes.c.ends_at <= now),
            passes.insert().values(digest=_digest(secret), ends_at=now + span_micros("ttl", ttl), **holder),
        )
        return secret

    def _read_pass(self, secret: str) -> Principal | None:
        live = sa.select(passes).where(passes.c.digest == _digest(secret), passes.c.ends_at > self._store.time())
        for row in self._store.db.select(live):
            if row.key_id:
                return self._operator(api_keys.c.id == row.key_id)
            claims = json.decode(row.claims)
            return self._unexpired(_user(claims, claims["until"]))
        return None

    # Checking

    def verify(self, credential: str) -> Principal | None:
        """Whom this key, token or session stands for, if it is valid."""
        verified, now = self._verified, monotonic()  # a revocation meanwhile drops this very dict
        if principal := self._unexpired(self._read(credential)):
            if len(verified) >= _REMEMBERED:
                verified.clear()
            verified[credential] = _Trust(principal, now)
        else:
            verified.pop(credential, None)
        return principal

    def recall(self, credential: str) -> Principal | None:
        """What `verify` said a moment ago, if anything. This never waits for the database.

        One caller is sent to `verify` early, or all requests in flight would go there at once as the trust ends.
        """
        if (trust := self._verified.get(credential)) is None or (age := monotonic() - trust.since) >= TRUST_SECONDS:
            return None
        if age > TRUST_SECONDS / 2 and not trust.renewing:
            trust.renewing = True
            return None
        return self._unexpired(trust.principal)

    def _read(self, credential: str) -> Principal | None:
        if not isinstance(credential, str) or not credential.isascii():  # such as a missing header's None
            return None
        if credential.startswith(KEY):
            return self._operator(api_keys.c.digest == _digest(credential))
        return self._read_pass(credential) if credential.startswith(SESSION) else self._read_token(credential)

    def _unexpired(self, principal: Principal | None) -> Principal | None:
        expired = principal and principal.expires_at and to_micros(principal.expires_at) <= self._store.time()
        return None if expired else principal

    def _change(self, *statements: sa.Executable) -> int:
        with self._store.db.transaction() as transaction:
            return sum(map(transaction.execute, statements))

    def _revoke(self, *statements: sa.Executable) -> int:
        count = self._change(*statements)
        self._verified = {}
        return count


def _is(kind: str, credential: object) -> bool:
    return isinstance(credential, str) and credential.startswith(kind)


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _claims(principal: Principal) -> str:
    if not isinstance(actor := principal.actor, Actor):
        raise InvalidInput('a token is for an Actor, as in Actor("alice", groups=["managers"])')
    claims = {"sub": actor.id, "groups": actor.groups, "attributes": dict(actor.attributes)}
    until = {"until": to_micros(principal.expires_at)} if principal.expires_at else {}
    try:
        return json.encode({**claims, "may_start": list(principal.may_start), **until}).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"a token can carry only JSON values: {error}") from None


def _user(claims: dict[str, Any], until: int) -> Principal:
    actor = Actor(claims["sub"], claims["groups"], claims["attributes"])
    return Principal(actor, tuple(claims["may_start"]), expires_at=to_datetime(until))
