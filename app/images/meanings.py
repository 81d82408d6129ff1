"""The model that understands words, and how far it has come through the collection."""

from typing import NamedTuple

from app.collection import Collection
from app.index.embeddings import Embeddings, read_embeddings
from app.store.database import Connection, State
from features.registry import identify
from learning.types import Floats32

HOW_TO_GET_MORE = (
    "To search by what pictures show, start the server with LOOKALIKE_FEATURES=semantic."
)


class Meanings(NamedTuple):
    model: str  # its name on the hub, or its folder
    embeddings: Embeddings

    def of_text(self, text: str) -> Floats32:
        from features.semantic.descriptor import embed_text

        return embed_text(self.model, text)


def read_meanings(
    collection: Collection, connection: Connection, state: State, *, coming: bool = False
) -> Meanings | None:
    """With `semantic` features, or while the collection is on its way to them.

    With `coming`, by the model that the settings name, even if another is still in use.
    """
    features, settings = state.features, collection.settings
    if settings.features == "semantic" and (coming or not features.startswith("semantic-")):
        features = identify("semantic", settings.neural_model)
    if not features.startswith("semantic-"):
        return None
    from features.semantic.descriptor import NAMES, WIDTH

    columns = range(len(NAMES) - WIDTH, len(NAMES))
    embeddings = read_embeddings(collection.database, connection, state, features, columns)
    return Meanings(features.partition(":")[2], embeddings)
