"""The collection at a glance."""

from dataclasses import dataclass

from app.collection import Collection
from app.images.queries import ClassCount, list_classes
from app.ingest.scan.roots import list_roots
from app.store.listings import count_images
from app.store.models import model_warning
from app.store.text import readable
from features.registry import identify, latest


@dataclass
class Status:
    images: int
    labelled: int
    classes: list[ClassCount]
    model: int | None
    features: str
    wanted_features: str | None  # set until a change or an upgrade of the features is done
    folders: list[str]
    warning: str | None  # why the active model is not used


def get_status(collection: Collection) -> Status:
    state = collection.database.state()
    return Status(
        images=count_images(collection.database, None)[""],
        labelled=count_images(collection.database, "labelled")[""],
        classes=list_classes(collection, "label"),
        model=state.model_id,
        features=state.features,
        wanted_features=wanted_features(collection),
        folders=[readable(root.path) for root in list_roots(collection)],
        warning=model_warning(collection.database, state.uid, state.model_id),
    )


def target_features(collection: Collection) -> str:
    """The latest version of the set that the settings name, or else of the collection's own."""
    settings = collection.settings
    if settings.features:
        return identify(settings.features, settings.neural_model)
    return latest(collection.database.state().features)


def wanted_features(collection: Collection) -> str | None:
    target = target_features(collection)
    return None if target == collection.database.state().features else target


def pending_upgrade(collection: Collection) -> str | None:
    """A newer version of the collection's feature set, unless the settings ask for another set."""
    wanted = wanted_features(collection)
    return wanted if wanted == latest(collection.database.state().features) else None
