"""The collection as Parquet, with all that the model computes, for notebooks."""

import json
from typing import Any, BinaryIO

import numpy as np

from app.collection import Collection, needs_extra
from app.images.queries import ImageDetail
from app.labels.spreadsheet.export import all_images
from app.store.classes import read_classes
from app.store.database import Space
from app.store.models import active_model
from app.store.vectors import read_points
from features.registry import load
from learning.types import Floats


def export_parquet(collection: Collection, file: BinaryIO) -> None:
    """One row an image. With a model, a column `p_NAME` holds each class's probability."""
    with needs_extra("parquet"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

    state = (database := collection.database).state()
    model, names = active_model(database, state)[0], read_classes(database, state).names
    features, text = load(state.features), pa.string()

    def vectors(rows: Floats) -> Any:
        return pa.FixedSizeListArray.from_arrays(rows.astype(np.float32).ravel(), rows.shape[1])

    def table(images: list[ImageDetail], descriptors: Floats) -> Any:
        columns = {
            "id": pa.array([each.id for each in images], pa.int64()),
            "image": pa.array([each.name for each in images], text),
            **{
                name: pa.array([getattr(each, name) for each in images], text)
                for name in ("key", "path", "sha256", "label")
            },
            "labels": pa.array([each.labels for each in images], pa.list_(text)),
            "not_labels": pa.array([each.not_labels for each in images], pa.list_(text)),
            "no_class": pa.array([each.no_class for each in images], pa.bool_()),
            "guess": pa.array([each.guess and each.guess.label for each in images], text),
            "guesses": pa.array(
                [[g.label for g in each.guesses] for each in images], pa.list_(text)
            ),
            "probability": pa.array(
                [e.guess and e.guess.probability for e in images], pa.float32()
            ),
            "metadata": pa.array(
                [json.dumps(e.metadata, ensure_ascii=False) for e in images], text
            ),
            "descriptor": vectors(descriptors),
        }
        if model:
            probabilities = model.probabilities(model.encode(descriptors)).astype(np.float32)
            columns["synthesized"] = vectors(model.synthesize(descriptors))
            columns["novelty"] = pa.array(model.novelty(descriptors))
            for class_id, column in zip(model.classes, probabilities.T, strict=True):
                columns[f"p_{names[class_id]}"] = pa.array(column)
        return pa.table(columns)

    about = {"features": state.features, "model": state.model_id, "feature_names": features.names}
    schema = table([], np.zeros((1, len(features.names)), np.float32)[:0]).schema
    schema = schema.with_metadata({"lookalike": json.dumps(about)})
    # Vectors neither repeat nor compress.
    with ParquetWriter(file, schema, use_dictionary=["label", "guess"]) as writer:
        for page in all_images(collection):
            with database.read() as connection:
                ids = [each.id for each in page]
                located = read_points(connection, Space(state.features, None), ids)
            if found := set(located.ids.tolist()):
                images = [each for each in page if each.id in found]
                writer.write_table(table(images, located.points.descriptors))
