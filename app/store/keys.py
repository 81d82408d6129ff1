"""API keys, of which only a hash is kept."""

import hashlib
import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select

from app.store.images import AnyRow
from app.store.tables import api_keys

_SECRETS = select(*api_keys.c["id", "scope", "digest"])
_BY_DIGEST = _SECRETS.where(api_keys.c.digest == bindparam("digest"))
_BY_ID = _SECRETS.where(api_keys.c.id == bindparam("id"))


def insert_key(connection: Connection, name: str, scope: str, token: str) -> AnyRow:
    row = {"name": name, "scope": scope, "digest": _hashed(token), "created_at": time.time()}
    return connection.execute(insert(api_keys).returning(api_keys), row).one()


def key_rows(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(select(api_keys).order_by(api_keys.c.id)).all()


def key_by_token(connection: Connection, token: str) -> AnyRow | None:
    return connection.execute(_BY_DIGEST, {"digest": _hashed(token)}).first()


def key_by_id(connection: Connection, key_id: int) -> AnyRow | None:
    return connection.execute(_BY_ID, {"id": key_id}).first()


def delete_key(connection: Connection, key_id: int) -> bool:
    return bool(connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount)


def _hashed(token: str) -> str:
    # Keys are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
