"""A trained model: from descriptors to synthesized features to classes. Inference only."""

import io
import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.core.gaussians import Floats, Gaussians, softmax
from learning.core.kernels import Kernel
from learning.discriminant.projection import Basis, Projection
from learning.stages import Discriminant, Operators, Scaling, Stage, Views

FORMAT = 1
_ABRUPTNESS = 50  # of the step from foreign to familiar
_CHUNK = 512  # rows at a time, so that memory does not grow with the batch


@dataclass(frozen=True)
class Classifier:
    """The stages of feature synthesis, and the Gaussians in the space they lead to."""

    stages: tuple[Stage, ...]
    gaussians: Gaussians
    owners: Floats  # (K, m): 1 where a component belongs to a class, or to a background cluster
    sharpness: float = 1.0  # scales the log-odds, to calibrate them
    strange: float = -100.0  # the familiarity at which a row is as likely to be foreign as not

    def synthesize(self, rows: Floats) -> Floats:
        for stage in self.stages:
            rows = stage.transform(rows)
        return rows

    def evidence(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each component's log joint density (n, K), and each row's familiarity (n,)."""
        familiarity: Floats = np.zeros(len(rows))
        for stage in self.stages:
            if isinstance(stage, Discriminant):
                rows, familiarity = stage.inspect(rows)
            else:
                rows = stage.transform(rows)
        return self.gaussians.log_joint(rows), familiarity

    def weigh(self, log_joint: Floats, familiarity: Floats) -> Floats:
        """Calibrated memberships (n, m). A row unlike all that was seen belongs nowhere."""
        belonging = 0.5 + 0.5 * np.tanh(_ABRUPTNESS * (familiarity - self.strange))
        return np.asarray(softmax(log_joint * self.sharpness) @ self.owners * belonging[:, None])

    def memberships(self, rows: Floats) -> Floats:
        return self.weigh(*self.evidence(rows))


@dataclass(frozen=True)
class Memory:
    """What a model was taught, so that a later one can be compared with it fairly."""

    taught: NDArray[np.uint32]  # checksums of the labelled descriptors
    tested: NDArray[np.uint32]  # checksums of those that were also held out once
    answers: Floats  # (tested, C): their class probabilities while they were held out


@dataclass(frozen=True)
class Model:
    """Codes are probabilities: of each class, then of each cluster of no known class."""

    method: str
    classes: tuple[str, ...]
    classifier: Classifier
    reach: float  # descriptors nearer than this are taken for copies, whatever their classes
    memory: Memory

    def synthesize(self, descriptors: Floats) -> NDArray[np.float32]:
        """(n, D) -> (n, d)."""
        return _in_chunks(self.classifier.synthesize, descriptors)

    def encode(self, descriptors: Floats) -> NDArray[np.float32]:
        """(n, D) -> (n, m)."""
        return _in_chunks(self.classifier.memberships, descriptors)

    def probabilities(self, codes: Floats) -> Floats:
        """(n, m) -> (n, C). What a row lacks to 1 is the probability of no known class."""
        return codes[:, : len(self.classes)]

    def predict(self, codes: Floats) -> tuple[NDArray[np.intp], Floats]:
        """The likeliest class, or -1 for no known class, and its probability."""
        return decide(self.probabilities(codes))

    def to_bytes(self) -> bytes:
        """A zip file: model.json, and one .npy file for each array that it names."""
        arrays: list[NDArray[Any]] = []
        header = {"format": FORMAT, "model": _flatten(self, arrays)}
        out = io.BytesIO()
        with zipfile.ZipFile(
            out, "w"
        ) as archive:  # ZipInfo has a fixed date: same model, same bytes
            archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header))
            for index, array in enumerate(arrays):
                with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w") as file:
                    np.save(file, array, allow_pickle=False)
        return out.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> "Model":
        """Raises ValueError if the data is damaged or of another format."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                header = json.loads(archive.read("model.json"))
                if header["format"] != FORMAT:
                    raise ValueError(
                        f"The model has format {header['format']} and this version reads {FORMAT}: "
                        "train again."
                    )
                model: Model = _restore(header["model"], archive)
        except (zipfile.BadZipFile, KeyError, TypeError) as error:
            raise ValueError(f"The model is damaged ({error}): train again.") from error
        return model


def decide(probabilities: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each row's likeliest column and its probability; -1 if they sum to under a half."""
    unknown = 1 - probabilities.sum(axis=1)
    return (
        np.where(unknown > 0.5, -1, probabilities.argmax(axis=1)),
        np.where(unknown > 0.5, unknown, probabilities.max(axis=1)),
    )


def _in_chunks(function: Any, descriptors: Floats) -> NDArray[np.float32]:
    starts = range(0, max(len(descriptors), 1), _CHUNK)
    parts = [function(np.asarray(descriptors[at : at + _CHUNK], np.float32)) for at in starts]
    return np.concatenate(parts, dtype=np.float32)


_STAGES = (Scaling, Operators, Views, Discriminant, Kernel, Basis, Projection)
_PARTS: dict[str, Any] = {p.__name__: p for p in (Model, Memory, Classifier, Gaussians, *_STAGES)}


def _flatten(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, Kernel):
        return {"part": "Kernel", "width": float(value.width), "degree": int(value.degree)}
    if is_dataclass(value):
        parts = {f.name: _flatten(getattr(value, f.name), arrays) for f in fields(value)}
        return {"part": type(value).__name__, **parts}
    return [_flatten(item, arrays) for item in value] if isinstance(value, tuple) else value


def _restore(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
    part = _PARTS[value.pop("part")]
    return part(**{name: _restore(item, archive) for name, item in value.items()})
