"""Model versions: listing them, and switching searches from one to another."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from app.collection import Collection
from app.errors import Conflict
from app.images.queries import Image, read_images
from app.progress import Progress, silent
from app.store import jobs, models
from app.store.classes import read_classes
from app.store.database import Connection, Space, State, read_state
from app.store.guesses import BATCH, count_unencoded, encode_rest
from app.store.images import AnyRow

# Besides the active model, how many of the latest keep their vectors, for an instant rollback.
KEPT_READY = 2


@dataclass
class Estimate:
    """With its 90% interval."""

    value: float
    low: float
    high: float


@dataclass
class ClassReport:
    label: str
    labels: int
    guessed: int  # about how many undecided images get this guess
    precision: Estimate | None  # None if there are too few labels to tell
    recall: Estimate | None
    needs_labels: bool


@dataclass
class Version:
    id: int
    active: bool
    method: str
    seed: int
    features: str
    created_at: datetime
    objection: str | None  # why training did not activate it
    classes: list[str]
    labelled: int
    unlabelled: int
    scores: dict[str, dict[str, float | None] | None]
    formulas: list[str]
    verdict: Literal["better", "worse", "no clear difference"] | None  # than the then active one
    per_class: list[ClassReport]


@dataclass
class VersionDetail(Version):
    confusion: list[list[int]]
    rounds: list[dict[str, Any]]
    operators: list[dict[str, Any]]


@dataclass
class MapImage(Image):
    x: float
    y: float


V = TypeVar("V", bound=Version)


def list_versions(collection: Collection, limit: int = 50) -> list[Version]:
    with collection.database.read() as connection:
        rows = models.latest_model_rows(connection, state := read_state(connection), limit)
    return [_version(collection, state, row, Version) for row in rows]


def get_version(collection: Collection, model_id: int) -> VersionDetail:
    with collection.database.read() as connection:
        state, row = read_state(connection), models.read_model_row(connection, model_id)
    return _version(collection, state, row, VersionDetail)


def get_map(collection: Collection, model_id: int) -> list[MapImage]:
    with collection.database.read() as connection:
        layout = models.read_model_row(connection, model_id).layout
        found = read_images(collection, connection, read_state(connection), [i for i, *_ in layout])
    return [MapImage(**vars(found[i]), x=x, y=y) for i, x, y in layout if i in found]


def request_activation(collection: Collection, model_id: int | None) -> jobs.Job | None:
    """Activate a model that is ready at once; leave any other to a job, which is returned."""
    space = _checked_space(collection, model_id)
    jobs.cancel_all(collection.database, "activate")  # or an earlier wish would win by ending later
    with collection.database.read() as connection:
        unencoded = count_unencoded(connection, model_id)
    if unencoded > BATCH or collection.index.backlog(space)[0] > collection.index.exact_limit:
        return jobs.enqueue(collection.database, "activate", model=model_id)
    activate(collection, model_id)
    return None


def activate(collection: Collection, model_id: int | None, progress: Progress = silent) -> None:
    """Search with this model from now on; with None, by appearance alone."""
    space = _checked_space(collection, model_id)
    prepare(collection, space, progress, collection.database.state())
    progress(1, "Activating")
    with collection.database.write() as (connection, state):
        if state.features != space.features:
            raise Conflict(f"The features changed to {state.features} meanwhile: train again.")
        switch(collection, connection, state, space)
    tidy(collection)


def prepare(collection: Collection, space: Space, progress: Progress, as_of: State) -> None:
    """The slow part of a switch, during which the old space goes on serving."""
    with collection.database.write() as (connection, state):
        models.mark_used(connection, state, space.model_id)
    collection.index.prepare(space, as_of, progress)


def switch(collection: Collection, connection: Connection, state: State, space: Space) -> None:
    """Within a write, make a prepared space the active one, with whatever was added since."""
    encode_rest(collection.database, connection, state._replace(model_id=space.model_id))
    models.set_space(connection, space)


def tidy(collection: Collection) -> None:
    """Drop the vectors of models that have long been out of use. Activation makes them again."""
    with collection.database.write(revise=False) as (connection, state):
        spaces = models.ready_spaces(connection)
        kept = {state.space, *spaces[:KEPT_READY]}
        models.drop_guesses(connection, [space.model_id for space in spaces if space not in kept])
    collection.index.snapshots.keep_only(state, kept)


def _checked_space(collection: Collection, model_id: int | None) -> Space:
    state = collection.database.state()
    if model_id is not None:
        with collection.database.read() as connection:
            needed = models.read_model_row(connection, model_id).features
        if needed != state.features:
            raise Conflict(
                f"Model {model_id} needs the features {needed}; these are {state.features}."
            )
        models.load_model(collection.database, state, model_id)
    return Space(state.features, model_id)


def _version(collection: Collection, state: State, row: AnyRow, kind: type[V]) -> V:
    """The stored report, with its classes as they are named and merged today."""
    names = read_classes(collection.database, state).names
    columns = [names[class_id] for class_id in row.report["classes"]]
    classes = sorted(set(columns))
    places = [*map(classes.index, columns), len(classes)]  # the last is "unknown"
    confusion = [[0] * (len(classes) + 1) for _ in classes]
    for truth, counts in zip(
        places, row.report["confusion"] * (kind is VersionDetail), strict=False
    ):
        for predicted, count in zip(places, counts, strict=True):
            confusion[truth][predicted] += count
    fields = {**row._asdict(), **row.report, "classes": classes, "confusion": confusion}
    fields["operators"] = [_with_names(each, names) for each in row.report["operators"]]
    for operator in fields["operators"]:
        if "class" in operator:
            operator["label"] = names[operator.pop("class")]
    fields["formulas"] = [
        f"{each['label']}: {each['formula']}" if "label" in each else each["formula"]
        for each in fields["operators"]
    ]
    fields["verdict"] = row.report.get("verdict")
    reports = defaultdict(list)
    for each in row.report.get("per_class", []):
        reports[names[each["class"]]].append(each)
    fields["per_class"] = [_class_report(label, reports[label]) for label in sorted(reports)]
    fields["active"] = row.id == state.model_id
    fields["created_at"] = datetime.fromtimestamp(row.created_at, UTC)
    return kind(**{name: fields[name] for name in kind.__dataclass_fields__})


def _with_names(operator: dict[str, Any], names: Mapping[int, str]) -> dict[str, Any]:
    """A copy. The first release's trees had a leaf for each class."""
    if "like[#" not in operator["formula"]:
        return dict(operator)
    text = re.sub(
        r"like\[#(\d+)\]",
        lambda leaf: f"like[{json.dumps(names[int(leaf[1])])[1:-1]}]",
        json.dumps(operator),
    )
    return dict(json.loads(text))


def _class_report(label: str, parts: list[dict[str, Any]]) -> ClassReport:
    """Classes that have since been merged add up their counts, and their figures no longer hold."""
    precision, recall = (
        Estimate(**parts[0][key]) if len(parts) == 1 and parts[0][key] else None
        for key in ("precision", "recall")
    )
    labels, guessed = (sum(each[key] for each in parts) for key in ("labels", "guessed"))
    needs_labels = any(each["needs_labels"] for each in parts)
    return ClassReport(label, labels, guessed, precision, recall, needs_labels)
