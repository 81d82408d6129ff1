"""From the first release: each module of `migrations.v0002` upgrades one subject, in order."""

from importlib import import_module
from pkgutil import iter_modules

from migrations import v0002

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for step in iter_modules(v0002.__path__):
        import_module(f"{v0002.__name__}.{step.name}").upgrade()
