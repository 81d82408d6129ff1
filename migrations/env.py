"""Run by Alembic, on the connection that app.store.migrate has locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
