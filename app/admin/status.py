"""The collection at a glance."""

from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import func, select

from app.collection import Collection
from app.images.queries import Count, count_by
from app.ingest.scan.roots import list_roots
from app.store.database import Database, State
from app.store.tables import images, present
from app.store.text import readable
from features.registry import identify


@dataclass
class Status:
    images: int
    labelled: int
    classes: list[Count]
    model: int | None
    features: str
    wanted_features: str | None  # set while the settings ask for another feature set
    folders: list[str]


def get_status(collection: Collection) -> Status:
    state = collection.database.state()
    classes = count_by(collection, "label")
    return Status(
        images=_count(collection.database, state),
        labelled=sum(each.count for each in classes),
        classes=classes,
        model=state.model_id,
        features=state.features,
        wanted_features=wanted_features(collection),
        folders=[readable(root.path) for root in list_roots(collection)],
    )


def named_features(collection: Collection) -> str | None:
    settings = collection.settings
    return settings.features and identify(settings.features, settings.neural_model)


def wanted_features(collection: Collection) -> str | None:
    """The feature set that the settings name, unless the collection has it already."""
    named = named_features(collection)
    return None if named == collection.database.state().features else named


@lru_cache(maxsize=2)
def _count(database: Database, state: State) -> int:
    with database.read() as connection:
        return connection.execute(
            select(func.count()).select_from(images).where(present)
        ).scalar_one()
