"""Who may do what: the owner's token, and revocable API keys, of which we keep only a hash."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from filelock import FileLock

from app.collection import Collection
from app.errors import NotFound
from app.images.addresses import Signer, expiry
from app.settings import Settings
from app.store.keys import delete_key, insert_key, key_by_id, key_by_token, key_rows
from app.store.text import checked

Scope = Literal["search", "read", "write", "admin"]  # each includes those before it
SIGNATURE = re.compile(r"([0-9]{1,9})\.([0-9]{1,12})\.[0-9a-f]+")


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


def list_keys(collection: Collection) -> list[Key]:
    with collection.database.read() as connection:
        rows = key_rows(connection)
    return [Key(r.id, r.name, r.scope, datetime.fromtimestamp(r.created_at, UTC)) for r in rows]


def revoke_key(collection: Collection, key_id: int) -> None:
    with collection.database.write(revise=False) as (connection, _):
        if not delete_key(connection, key_id):
            raise NotFound(f"There is no key with the id {key_id}.")


def find_key(collection: Collection, token: str) -> tuple[Scope | None, Signer | None]:
    """What this key may do, and what signs the addresses that it is given."""
    with collection.database.read() as connection:
        if key := key_by_token(connection, token):
            expires = expiry(collection.settings.signed_url_seconds)
            return key.scope, Signer(key.id, key.digest.encode(), expires)
    return None, None


def is_signed(collection: Collection, image_id: int, signature: str) -> bool:
    if not (parts := SIGNATURE.fullmatch(signature)):
        return False
    with collection.database.read() as connection:
        if key := key_by_id(connection, int(parts[1])):
            return Signer(key.id, key.digest.encode(), int(parts[2])).accepts(image_id, signature)
    return False
