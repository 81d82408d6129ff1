"""Who may do what: the owner's token, and revocable API keys, of which we keep only a hash."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from filelock import FileLock

from app.collection import Collection
from app.errors import NotFound
from app.settings import Settings
from app.store.keys import delete_key, insert_key, key_rows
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
    token = f"lk_{secrets.token_urlsafe(32)}"
    with collection.database.write(revise=False) as (connection, _):
        row = insert_key(connection, checked(name, "A key's name", 200), scope, token)
    return NewKey(row.id, name, scope, datetime.fromtimestamp(row.created_at, UTC), token)


def list_keys(collection: Collection, token: str | None = None) -> list[Key]:
    """All keys, or the one with this token."""
    with collection.database.read() as connection:
        rows = key_rows(connection, token)
    return [Key(r.id, r.name, r.scope, datetime.fromtimestamp(r.created_at, UTC)) for r in rows]


def revoke_key(collection: Collection, key_id: int) -> None:
    with collection.database.write(revise=False) as (connection, _):
        if not delete_key(connection, key_id):
            raise NotFound(f"There is no key with the id {key_id}.")


def scope_of(collection: Collection, token: str) -> Scope | None:
    return next((key.scope for key in list_keys(collection, token)), None)
