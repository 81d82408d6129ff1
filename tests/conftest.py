import os
import uuid
from pathlib import Path

import pytest
from sqlalchemy import text

from app.store.database import Database
from app.store.migrate import migrate
from app.store.schema import schema
from app.store.tables import SCHEMA_VERSION
from tests.servers import new_database


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def servers():
    """What `python -m tests.servers` has started."""
    if "TEST_DATABASE_URL" not in os.environ:
        pytest.skip("needs PostgreSQL and S3: see docs/deployment.md")
    return {k.removeprefix("TEST_"): v for k, v in os.environ.items() if k.startswith("TEST_")}


@pytest.fixture(scope="session")
def _reused_database(servers):
    """Emptying a database takes a tenth of the time that making one does."""
    with new_database(servers["DATABASE_URL"]) as url:
        database = Database(url)
        migrate(database, features="")
        yield url, database
        database.engine.dispose()


@pytest.fixture
def shared_stores(servers, _reused_database):
    """The settings of an empty database and an empty part of the bucket."""
    s3 = {f"LOOKALIKE_{name}": value for name, value in servers.items() if name.startswith("S3_")}
    s3["LOOKALIKE_S3_URL"] += f"/{uuid.uuid4().hex}"
    url, database = _reused_database
    removals = [f"DELETE FROM {table.name}" for table in reversed(schema.sorted_tables)]
    with database.engine.begin() as connection:
        graphs = connection.scalars(
            text("SELECT tablename FROM pg_tables WHERE tablename ~ '^graph_'")
        )
        for statement in [
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()",
            *(f"DROP TABLE {name}" for name in graphs),
            "SET LOCAL session_replication_role = replica",  # skips the foreign keys' checks
            *removals,
            "SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'",
            f"UPDATE alembic_version SET version_num = '{SCHEMA_VERSION}'",
        ]:
            connection.execute(text(statement))
    return {"LOOKALIKE_DATABASE_URL": url, **s3}


def pytest_configure(config):
    meaning = (
        "run on this back end alone, because the other makes no difference or has no such part"
    )
    config.addinivalue_line("markers", f"one_backend(name='embedded'): {meaning}")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail any test that would skip.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped(collector.config, (yield))


def _failed_if_skipped(config, report):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
