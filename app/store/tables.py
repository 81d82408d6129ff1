"""The tables that several subjects share. A change needs a migration; see SCHEMA_VERSION."""

from enum import IntEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    literal_column,
    text,
)

SCHEMA_VERSION = "0002"

schema = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
        "ix": "%(table_name)s_%(column_0_name)s_ix",
    }
)
Id = BigInteger().with_variant(Integer, "sqlite")
# Byte order on both databases, so that a folder's contents are one range of an index.
Ordered = Text().with_variant(Text(collation="C"), "postgresql")


class Presence(IntEnum):
    PRESENT = 0
    MISSING = 1  # its file is gone; the label waits for it to return
    DELETED = 2  # by a person; the row tells indexes, and keeps a scan from adding it again
    FORGOTTEN = 3  # left out with its folder; keeps its labels, but no thumbnail


def numbered(name: str, *parts: Column | UniqueConstraint) -> Table:  # type: ignore[type-arg]
    """A table whose ids are never reused."""
    return Table(
        name, schema, Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True
    )


def _partial_index(table: Table, where: str, *columns: str, unique: bool = False) -> None:
    Index(
        f"{table.name}_{columns[-1]}_ix",
        *(table.c[name] for name in columns),
        unique=unique,
        sqlite_where=text(where),
        postgresql_where=text(where),
    )


# One row. Every writer locks it first, so revisions are in commit order.
collection = Table(
    "collection",
    schema,
    Column("uid", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("purged_revision", BigInteger, nullable=False),
    Column("duplicates_revision", BigInteger, nullable=False),
    Column("features", Text, nullable=False),
    Column("model_id", Id),
    Column("classes_revision", BigInteger, nullable=False, server_default="0"),
)

# A picture is a file's content; any number of images may show it.
pictures = numbered(
    "pictures",
    Column("digest", Text, nullable=False, unique=True),
    Column("media_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("fingerprint", BigInteger, nullable=False),
)

descriptors = numbered(
    "descriptors",
    Column("picture_id", ForeignKey("pictures.id", ondelete="CASCADE"), nullable=False),
    Column("features", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),  # little-endian float16
    UniqueConstraint("picture_id", "features"),
)

images = numbered(
    "images",
    Column("picture_id", ForeignKey("pictures.id"), index=True),
    Column("presence", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("folder", Ordered, nullable=False),
    Column("basename", Text, nullable=False, index=True),  # folded, for matching typed names
    Column("key", Text),
    Column("metadata", JSON(none_as_null=True)),
    Column("uploaded", Boolean, nullable=False),
    Column("path", LargeBinary),  # as the file system spells it, which need not be UTF-8
    Column("stamp", Text),  # the file's size and times at the last scan
    Column("mount", LargeBinary),  # where its drive was mounted then
    Column("revision", BigInteger, nullable=False, index=True),  # of any change
    Column("content_revision", BigInteger, nullable=False, index=True),  # of picture or presence
)
_partial_index(images, "key IS NOT NULL", "key", unique=True)
_partial_index(images, "path IS NOT NULL", "path", unique=True)
_partial_index(images, "presence <> 0", "presence")
_partial_index(images, "presence = 0", "folder")
# A literal, because a planner cannot match a bound value with a partial index.
present = images.c.presence == literal_column("0")
absent = images.c.presence != literal_column("0")

# A merged class gives up its name and keeps its row, because models refer to its id.
classes = numbered("classes", Column("name", Text, unique=True), Column("merged_into", Id))

labels = Table(
    "labels",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("class_id", ForeignKey("classes.id"), primary_key=True),
    Column("positive", Boolean, nullable=False),  # false for "not this class"
    Column("position", Integer, nullable=False),  # among the image's labels
    Index("labels_class_id_ix", "positive", "class_id", "image_id"),
    sqlite_with_rowid=False,
)

# What else a person said of an image.
reviews = Table(
    "reviews",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    # "None of these" says nothing of later classes, so this is the highest class id at the time.
    Column("no_class", Id),
    Column("confirmed", Boolean, nullable=False),
    Column("skipped", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# Metadata again, one row a value, so that filters use an index.
attributes = Table(
    "attributes",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("field", Ordered, primary_key=True),
    Column("text", Ordered, primary_key=True),
    Column("number", Double),
    Column(
        "quoted", Boolean, nullable=False, server_default=false()
    ),  # text that reads as a number
    Index("attributes_text_ix", "field", "text", "image_id"),
    Index("attributes_number_ix", "field", "number", "image_id"),
    sqlite_with_rowid=False,
)

models = numbered(
    "models",
    Column("method", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("features", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("used_revision", BigInteger, nullable=False),  # when it was last active, or about to be
    Column("encoded_through", BigInteger, nullable=False),  # the last descriptor in `posteriors`
    Column("objection", Text),
    Column("report", JSON, nullable=False),
    Column("layout", JSON, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

posteriors = Table(
    "posteriors",
    schema,
    Column("model_id", Id, primary_key=True),
    Column("picture_id", Id, primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # little-endian float16
    sqlite_with_rowid=False,
)

# The classes that a model takes a picture for: none, one or several.
predictions = Table(
    "predictions",
    schema,
    Column("model_id", Id, primary_key=True),
    Column("picture_id", Id, primary_key=True),
    Column("class_id", Id, primary_key=True),
    Column("probability", Double, nullable=False),
    Index("predictions_class_id_ix", "model_id", "class_id", "picture_id"),
    sqlite_with_rowid=False,
)

# The pgvector index's tables, which are a cache. The embedded index keeps files instead.
graphs = numbered(
    "graphs",
    Column("features", Text, nullable=False),
    Column("model_id", Id),
    Column("revision", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("built_size", BigInteger, nullable=False),
    Column("axes", LargeBinary, nullable=False),  # an .npz file, with the calibration
)

# Digests whose blobs one process is erasing, or storing again, until the lease ends.
blob_leases = Table(
    "blob_leases",
    schema,
    Column("digest", Text, primary_key=True),
    Column("leased_until", Double, nullable=False),
)

jobs = numbered(
    "jobs",
    Column("kind", Text, nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("progress", Double, nullable=False, default=0),
    Column("stage", Text, nullable=False, default=""),
    Column("result", JSON(none_as_null=True)),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("leased_until", Double, nullable=False, default=0),
)

api_keys = numbered(
    "api_keys",
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
)
