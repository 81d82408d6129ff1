"""Databases as administrators hand them out: each works, or is refused in one line."""

from contextlib import contextmanager

import pytest
from sqlalchemy import NullPool, create_engine, make_url, text

from tests.drawing import fill_folder
from tests.servers import new_database

pytestmark = pytest.mark.one_backend


def run(url, *statements):
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as server:
        for statement in statements:
            server.execute(text(statement))


@pytest.fixture
def url(servers):
    with new_database(servers["DATABASE_URL"]) as url:
        yield url


@pytest.fixture
def add(cli, configure, tmp_path):
    def add(url, fails):
        configure(database_url=url, exact_limit=1)
        printed = cli("add", fill_folder(tmp_path / "photos", 1), fails=fails)
        assert not fails or len(printed.splitlines()) == 1
        return printed

    return add


@contextmanager
def role_for(url):
    role = make_url(url).database
    run(url, f"CREATE ROLE {role} LOGIN PASSWORD 'p'")
    yield make_url(url).set(username=role, password="p").render_as_string(False)
    run(url, f"DROP ROLE {role}")


def test_a_role_without_rights(url, add):
    run(url, "CREATE EXTENSION vector")
    with role_for(url) as own:
        assert "GRANT" in add(own, fails=True)
        run(url, "REVOKE ALL ON SCHEMA public FROM public")
        assert "GRANT" in add(own, fails=True)


def test_pgvector_in_another_schema(url, add):
    run(url, "CREATE SCHEMA extensions", "CREATE EXTENSION vector SCHEMA extensions")
    assert "3 added" in add(url, fails=False)
    run(url, "SELECT FROM public.graph_1")


def test_another_applications_tables(url, add):
    run(
        url,
        "CREATE EXTENSION vector",
        "CREATE TABLE alembic_version AS SELECT 'f00d' AS version_num",
        "CREATE SCHEMA own",
    )
    assert "another application's table alembic_version" in add(url, fails=True)
    assert "3 added" in add(f"{url}?options=-csearch_path%3Down", fails=False)


def test_latin1(url, add):
    name = f"{make_url(url).database}_latin"
    run(url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    try:
        latin = make_url(url).set(database=name).render_as_string(False)
        assert "encoding is LATIN1" in add(latin, fails=True)
    finally:
        run(url, f"DROP DATABASE {name} WITH (FORCE)")
