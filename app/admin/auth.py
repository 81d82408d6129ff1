"""Who may do what: the owner's token, and revocable API keys, of which we keep only a hash."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from filelock import FileLock
from sqlalchemy import delete, insert, select

from app.collection import Collection
from app.errors import NotFound
from app.settings import Settings
from app.store.tables import api_keys
from app.store.text import checked

Scope = Literal["read", "write", "admin"]  # each includes those before it


@dataclass
class Key:
    id: int
    name: str
    scope: Scope
    created_at: datetime


@dataclass
class NewKey(Key):
    token: str  # shown this once


def admin_token(settings: Settings) -> str:
    """The configured token, or one that is made once and kept for the data folder's owner."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    path = settings.data_dir / "admin-token"
    with FileLock(path.with_suffix(".lock")):
        path.touch(0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(32))
        return path.read_text().strip()


def create_key(collection: Collection, name: str, scope: Scope) -> NewKey:
    token, now = f"lk_{secrets.token_urlsafe(32)}", time.time()
    row = {"name": checked(name, "A key's name", 200), "scope": scope, "digest": _hashed(token)}
    with collection.database.write(revise=False) as (connection, _):
        adding = insert(api_keys).values(**row, created_at=now).returning(api_keys.c.id)
        key_id = connection.execute(adding).scalar_one()
    return NewKey(key_id, name, scope, datetime.fromtimestamp(now, UTC), token)


def list_keys(collection: Collection) -> list[Key]:
    with collection.database.read() as connection:
        rows = connection.execute(select(api_keys).order_by(api_keys.c.id))
        return [Key(r.id, r.name, r.scope, datetime.fromtimestamp(r.created_at, UTC)) for r in rows]


def revoke_key(collection: Collection, key_id: int) -> None:
    with collection.database.write(revise=False) as (connection, _):
        if not connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount:
            raise NotFound(f"There is no key with the id {key_id}.")


def scope_of(collection: Collection, token: str) -> Scope | None:
    with collection.database.read() as connection:
        query = select(api_keys.c.scope).where(api_keys.c.digest == _hashed(token))
        scope: Scope | None = connection.scalar(query)
    return scope


def _hashed(token: str) -> str:
    # Keys are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
