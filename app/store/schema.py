"""The whole schema: the shared tables, and those that a module declares for its own use."""

from importlib import import_module
from pkgutil import iter_modules

from app import store
from app.store.tables import schema as schema

# Every module, so that no table can be left out of a backup. The bucket needs an extra.
for module in iter_modules(store.__path__):
    if module.name not in ("bucket", "dump", "schema"):
        import_module(f"{store.__name__}.{module.name}")
