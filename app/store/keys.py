"""API keys, of which only a hash is kept."""

import hashlib
import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select

from app.store.images import AnyRow
from app.store.tables import api_keys


def insert_key(connection: Connection, name: str, scope: str, token: str) -> AnyRow:
    row = {"name": name, "scope": scope, "digest": _hashed(token), "created_at": time.time()}
    return connection.execute(insert(api_keys).returning(api_keys), row).one()


def key_rows(connection: Connection, token: str | None = None) -> Sequence[AnyRow]:
    """All keys, or the one with this token."""
    which = [] if token is None else [api_keys.c.digest == _hashed(token)]
    return connection.execute(select(api_keys).where(*which).order_by(api_keys.c.id)).all()


def delete_key(connection: Connection, key_id: int) -> bool:
    return bool(connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount)


def _hashed(token: str) -> str:
    # Keys are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
