"""The schema and the blob stores, on both back ends."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import make_url, text
from sqlalchemy.exc import OperationalError

from app.errors import Conflict, Invalid, Unavailable
from app.failures import explain
from app.settings import Settings
from app.store.blobs import FolderBlobs
from app.store.bucket import BucketBlobs
from app.store.database import Database
from app.store.migrate import MIGRATIONS, migrate
from app.store.schema import schema
from app.store.tables import SCHEMA_VERSION
from tests.servers import new_database

DIGEST = "ab" * 32


@contextmanager
def opened(location):
    database = Database(location)
    try:
        yield database
    finally:
        database.engine.dispose()


@pytest.fixture(params=["embedded", "postgres"])
def location(request, tmp_path):
    if request.param == "embedded":
        yield tmp_path / "lookalike.db"
    else:
        with new_database(request.getfixturevalue("servers")["DATABASE_URL"]) as url:
            yield url


def bucket(servers, **changes):
    s3 = {name.lower(): value for name, value in servers.items() if name.startswith("S3_")}
    return BucketBlobs(Settings(**s3 | changes))


def definitions(database):
    """Also what Alembic does not compare: partial indexes' conditions, collations and options."""
    queries = {
        "sqlite": ["SELECT sql FROM sqlite_master WHERE sql NOT LIKE '%alembic%'"],
        "postgresql": [
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            "SELECT concat_ws(' ', table_name, column_name, data_type, collation_name) "
            "FROM information_schema.columns WHERE table_schema = 'public'",
        ],
    }[database.engine.name]
    with database.read() as connection:
        found = [row for query in queries for row in connection.scalars(text(query))]
    return sorted(sorted(row.replace(",", " ").split()) for row in found if "alembic" not in row)


def test_migrations_give_the_declared_schema(location):
    assert ScriptDirectory(MIGRATIONS).get_current_head() == SCHEMA_VERSION
    with opened(location) as database:
        migrate(database, "classic-1")
        with database.read() as connection:
            full_text = ("documents_fts", "documents_words_ix")  # which `definitions` compares
            declared = {"include_name": lambda name, *_: not str(name).startswith(full_text)}
            context = MigrationContext.configure(connection, opts=declared)
            assert compare_metadata(context, schema) == []
        migrated = definitions(database)
        schema.drop_all(database.engine)
        schema.create_all(database.engine)
        assert definitions(database) == migrated


def test_starting_at_once_makes_one_collection(location):
    def start(_):
        with opened(location) as database:
            migrate(database, "classic-1")
            return database.state().uid

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1


def test_a_newer_schema_is_refused(location):
    with opened(location) as database:
        migrate(database, "classic-1")
        with database.write() as (connection, _):
            connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(Conflict, match="9999, from a newer Lookalike"):
            migrate(database, "classic-1")


def test_an_ordinary_role_works_once_pgvector_is_there(servers):
    with new_database(servers["DATABASE_URL"]) as url, opened(url) as admin:
        role = make_url(url).database
        with admin.engine.begin() as connection:
            connection.execute(text(f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss'"))
            connection.execute(text(f"ALTER DATABASE {role} OWNER TO {role}"))
        own = make_url(url).set(username=role, password="p@ss").render_as_string(False)
        with opened(own) as database:
            with pytest.raises(Unavailable, match="superuser run CREATE EXTENSION vector"):
                migrate(database, "classic-1")
            with admin.engine.begin() as connection:
                connection.execute(text("CREATE EXTENSION vector"))
            migrate(database, "classic-1")
            assert database.state().features == "classic-1"


def test_a_wrong_password_is_named_and_not_shown(servers):
    url = make_url(servers["DATABASE_URL"]).set(password="hunter2").render_as_string(False)
    with opened(url) as database, pytest.raises(OperationalError) as caught:
        database.state()
    assert "password authentication failed" in explain(caught.value)[1]
    assert "hunter2" not in explain(caught.value)[1]


@pytest.mark.parametrize(
    "url", ["postgresql://me:a@hunter2@127.0.0.1/db", "mysql://me:hunter2@127.0.0.1/db", "hunter2"]
)
def test_a_malformed_url_is_refused_without_showing_it(url):
    with pytest.raises(Invalid, match="LOOKALIKE_DATABASE_URL") as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_blobs(kind, tmp_path, request):
    blobs = (
        FolderBlobs(tmp_path) if kind == "folder" else bucket(request.getfixturevalue("servers"))
    )
    large = bytes(range(256)) * 40_000
    blobs.put("originals", DIGEST, large)
    for data in (b"first", b"second"):
        blobs.put("thumbnails", DIGEST, data)
        assert blobs.get("thumbnails", DIGEST) == data
    for _ in range(2):
        blobs.delete("thumbnails", DIGEST)
    with pytest.raises(FileNotFoundError):
        blobs.get("thumbnails", DIGEST)
    assert blobs.get("originals", DIGEST) == large


def test_a_misconfigured_bucket_is_not_taken_for_a_missing_blob(servers):
    with pytest.raises(PermissionError, match="refuses the S3 keys"):
        bucket(servers, s3_secret_key="wrong").get("originals", DIGEST)
    with pytest.raises(OSError, match="bucket of s3://absent does not exist"):
        bucket(servers, s3_url="s3://absent").get("originals", DIGEST)
    with pytest.raises(Invalid, match="LOOKALIKE_S3_SECRET_KEY"):
        bucket(servers, s3_secret_key=None)
