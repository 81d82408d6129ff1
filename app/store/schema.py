"""The whole schema: the shared tables, and those that a module declares for its own use."""

from app.store import duplicates, scans  # noqa: F401
from app.store.tables import schema as schema
