"""The model file: a zip of model.json and the .npy arrays that it names. Nothing is pickled."""

import io
import json
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np

from learning.core.gaussians import Gaussians
from learning.core.kernels import Kernel
from learning.detector import (
    Calibration,
    Detector,
    Evidence,
    Formulas,
    Levelling,
    Neighbours,
    Outliers,
    Rivalry,
)
from learning.discriminant.projection import Basis, Projection
from learning.model import Classifier, HeldOut, Model
from learning.model_header import FORMAT, UnreadableModel, open_model_file
from learning.stages import KernelDiscriminant, Operators, Scaling, Views

__all__ = ["UnreadableModel", "dump_model", "load_model"]

# Each part's name in the file, its class, and its fields' names in the file, in the order of the
# class's own. After a colon come an array's axes: within a part, one letter is one length.
# A change to these names is a new FORMAT, and needs a converter in migrations/.
_PARTS: dict[str, tuple[Any, str]] = {
    "model": (Model, "method class_ids classifier duplicate_radius held_out"),
    "held_out": (HeldOut, "trained_checksums:l checksums:n posteriors:nc"),
    "classifier": (
        Classifier,
        "stages gaussians component_classes:km inverse_temperature novelty_threshold",
    ),
    "detector": (
        Detector,
        "scaling neighbours evidence formulas rivalry calibration novelty_threshold outliers",
    ),
    "outliers": (Outliers, "centre:d axes:dk limit"),
    "calibration": (Calibration, "known_share slopes:c intercepts:c gains:gc blend:b competing:cc"),
    "neighbours": (Neighbours, "view vectors:nk"),
    "evidence": (
        Evidence,
        "discriminant levelling block_directions:bkc training_values:nc centres:lc",
    ),
    "formulas": (Formulas, "trees:cw gains:c shifts:c"),
    "levelling": (Levelling, "usual:m spread"),
    "rivalry": (Rivalry, "gaussians starts:c"),
    "gaussians": (Gaussians, "weights:k means:kd whiteners:sdd"),
    "scaling": (Scaling, "centre:d gain:d arcsinh"),
    "operators": (Operators, "trees:tw extra_leaves limits:rt append"),
    "kernel_discriminant": (KernelDiscriminant, "views landmarks:vkm directions:md"),
    "views": (Views, "centre:d axes:dk shares:v"),
    "projection": (Projection, "mean:m directions:md basis"),
    "basis": (Basis, "kernel vectors:md"),
    "kernel": (Kernel, "width degree"),
}
_NAMES = {kind: name for name, (kind, _) in _PARTS.items()}


def dump_model(model: Model) -> bytes:
    """The same model gives the same bytes, as ZipInfo has a fixed date."""
    with ZipFile(out := io.BytesIO(), "w") as archive:
        header = {"format": FORMAT, "model": _write(model, archive)}
        archive.writestr(ZipInfo("model.json"), json.dumps(header))
    return out.getvalue()


def load_model(data: bytes) -> Model:
    with open_model_file(data) as (model, archive):
        return _checked(_read(model, archive))


def _write(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, np.ndarray):
        with archive.open(ZipInfo(name := f"{len(archive.filelist)}.npy"), "w") as file:
            np.save(file, value, allow_pickle=False)
        return {"array": name}
    if part := _NAMES.get(type(value)):
        fields = zip(_PARTS[part][1].split(), value.__match_args__, strict=True)
        written = {f.split(":")[0]: _write(getattr(value, name), archive) for f, name in fields}
        return {"part": part, **written}
    return [_write(item, archive) for item in value] if isinstance(value, tuple) else value


def _read(value: Any, archive: ZipFile) -> Any:
    if not isinstance(value, dict):
        return tuple(_read(item, archive) for item in value) if isinstance(value, list) else value
    if "array" in value:
        return np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
    kind, fields = _PARTS[value["part"]]
    items, lengths = [], dict[str, int]()
    for name, _, axes in (field.partition(":") for field in fields.split()):
        items.append(item := _read(value[name], archive))
        if (
            axes
            and item is not None
            and item.shape != (*map(lengths.setdefault, axes, item.shape),)
        ):
            raise ValueError(f"'{name}' has the wrong shape")
    return kind(*items)


def _checked(model: Model) -> Model:
    """Try the model on one row, so that parts that do not fit fail here and not in a search."""
    first: Any = part.scaling if isinstance(part := model.classifier, Detector) else part.stages[0]
    width = len(first.centre) if isinstance(first, Scaling) else first.width
    posteriors = model.encode(np.zeros((1, width)))
    classes = sum(isinstance(each, int) for each in model.class_ids)
    if not len(model.class_ids) == classes == model.held_out.posteriors.shape[1]:
        raise ValueError("its classes do not match its arrays")
    if not (np.isfinite(posteriors).all() and model.duplicate_radius > 0):
        raise ValueError("it holds an impossible number")
    return model
