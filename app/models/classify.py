"""What the active model takes new pictures for, without adding them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from app.collection import Collection
from app.errors import Conflict, Invalid
from app.images.queries import Prediction
from app.settings import Settings
from app.store.classes import read_classes
from app.store.database import chunks
from app.store.models import load_model
from app.store.vectors import pack, unpack
from features.image.decode import Picture, PictureError, decode
from features.registry import load

FILES_AT_ONCE = 512


class NewPicture(NamedTuple):
    name: str
    # Gives None for a file to pass over, and raises Invalid for one that cannot be had.
    read: Callable[[], bytes | None]


@dataclass
class Classification:
    name: str
    label: str | None = None  # the likeliest of `labels`
    labels: list[str] = field(default_factory=list)
    guess: Prediction | None = None
    guesses: list[Prediction] = field(default_factory=list)
    probabilities: dict[str, float] = field(default_factory=dict)  # of every class
    novelty: float | None = None  # from 0 to 1: how unlike the collection it is
    error: str | None = None


class Classifier:
    """Keeps one model for all its pictures, whatever is activated meanwhile."""

    def __init__(self, collection: Collection) -> None:
        state = collection.database.state()
        if state.model_id is None:
            raise Conflict("Classifying needs an active model: label some images, and train.")
        self.model_id = state.model_id
        self._collection, self._features = collection, load(state.features)
        self._model = load_model(collection.database, state, state.model_id)
        names = read_classes(collection.database, state).names
        self.classes = [names[class_id] for class_id in self._model.classes]

    def classify(self, pictures: Iterable[NewPicture]) -> Iterator[Classification]:
        """In order. A file that is no picture fails alone."""
        pool = self._collection.pool(_threads)
        size = max(self._features.batch_size, 16)
        for batch in chunks(list(pictures), FILES_AT_ONCE):
            for part in pool.map(self._classify_part, chunks(batch, size)):
                yield from part

    def _classify_part(self, part: Iterable[NewPicture]) -> list[Classification]:
        results, decoded = [], list[tuple[Classification, Picture]]()
        for name, read in part:
            try:
                if (data := read()) is not None:
                    picture = decode(data, max_pixels=self._collection.settings.max_pixels)
                    results.append(Classification(name))
                    decoded.append((results[-1], picture))
            except (Invalid, PictureError) as error:
                results.append(Classification(name, error=str(error)))
        if not decoded:
            return results
        # Rounded as if stored, so that adding the picture would give the same answer.
        descriptors = unpack(pack(self._features.describe([picture for _, picture in decoded])))
        posteriors = self._model.encode(descriptors)
        probabilities = np.clip(self._model.probabilities(posteriors), 0, 1).tolist()
        answers = probabilities, self._model.decide(posteriors), self._model.novelty(descriptors)
        for (result, _), row, chosen, novelty in zip(decoded, *answers, strict=True):
            result.probabilities = dict(sorted(zip(self.classes, row, strict=True)))
            guesses = [Prediction(self.classes[c], row[c]) for c in np.flatnonzero(chosen)]
            result.guesses = sorted(guesses, key=lambda guess: -guess.probability)
            result.labels = [guess.label for guess in result.guesses]
            if guesses:
                result.guess, result.label = result.guesses[0], result.labels[0]
            result.novelty = float(novelty)
        return results


def _threads(settings: Settings) -> Executor:
    return ThreadPoolExecutor(settings.threads, "classify")
