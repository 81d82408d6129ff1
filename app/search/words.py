"""A search by words: what the pictures show, what their files say, and the taught classes."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.collection import Collection
from app.errors import Conflict
from app.images.edit import require_images
from app.images.listing import select_in_order
from app.images.meanings import HOW_TO_GET_MORE, Meanings, read_meanings
from app.index.filter_cache import contains
from app.search.query import Answer, Query, decoded_picture, read_results, search
from app.search.retrieval import best_first
from app.store.classes import read_classes
from app.store.database import Connection, State, read_state
from app.store.filters import NO_WORD, Filter
from app.store.text import checked, words_of
from app.store.vectors import Ids
from app.store.words import CAMERA, OWN, query_words
from features.registry import FeaturesUnavailable
from learning.types import Floats32

log = logging.getLogger(__name__)

MAX_TEXT, MAX_WORDS = 1_000, 50  # characters, and the words that are sought in the files
ONLY_SAID = "Only names, labels and what the files say were searched."
# A cosine of this size is about where a picture begins to fit the words.
MIDPOINT, SPREAD = 0.07, 0.03
NEGATIVE_WEIGHT = 0.5  # Rocchio's


def search_with_words(collection: Collection, query: Query) -> Answer:
    """Any search: one without `text` is passed on."""
    if not query.text:
        return search(collection, query)
    words = query_words(checked(query.text, "text", MAX_TEXT))[:MAX_WORDS] or [NO_WORD]
    # "Apple" should not find all that was taken with an iPhone.
    said = Filter(words=tuple(words), sources=query.filter.sources.replace(CAMERA, ""))
    with collection.database.read() as connection:
        state = read_state(connection)
        meanings = read_meanings(collection, connection, state)
        ids = collection.selections.get(connection, state, query.filter).ids
        rows = meanings.embeddings.rows(ids) if meanings else np.full(len(ids), -1)
        awaiting = int((rows < 0).sum()) if meanings else 0
        meaning, warning = None, None if meanings else f"{ONLY_SAID} {HOW_TO_GET_MORE}"
        if meanings and (rows >= 0).any():
            meaning, warning = _understood(meanings, query)
        described = (rows >= 0) & (meaning is not None)
        examples = query.picture or query.image is not None or query.positive
        if examples and meaning is None:
            wanted = replace(query.filter, words=query.filter.words + said.words)
            answer = search(collection, replace(query, text=None, filter=wanted))
            return replace(answer, warning=answer.warning or warning, awaiting_words=awaiting)

        require_images(connection, query.marked)
        fits = np.zeros(len(ids), np.float32)
        if meanings and meaning is not None:
            fits[described] = _fit(collection, meanings, meaning, rows[described], query)
        else:
            said = replace(said, sources=query.filter.sources)
        named = contains(collection.selections.get(connection, state, said).ids, ids)
        ranks, model = _class_ranks(collection, connection, state, query, ids)
        # Tiers: what is named so, or guessed to be of that class, comes before what only looks so.
        ranks = np.where(named, np.maximum(ranks, 1), ranks)
        kept = described | (ranks > 0)
        # Each tier has a fixed band, or one file's name would move what `min_score` keeps.
        weights = np.where(ranks > 1, 0.01, 1) if model and not examples else 1
        tiered = 0.7 + 0.1 * (ranks + weights * fits)
        scores = np.where(ranks > 0, tiered, 0.8 * fits).astype(np.float32)
        kept &= ~np.isin(ids, list(query.marked))
        hits = best_first(ids[kept], scores[kept], query.offset + query.k)
        results = read_results(collection, connection, state, query, hits)
    return Answer(model, None, results, warning, awaiting_words=awaiting)


def _understood(meanings: Meanings, query: Query) -> tuple[Floats32 | None, str | None]:
    """The text's embedding or, if the model's files have gone, a warning."""
    try:
        return meanings.of_text(query.text or ""), None
    except FeaturesUnavailable as error:
        log.error("%s", error)
        cause = "the log names the cause" if query.filter.sources == OWN else error  # a path
        return None, f"{ONLY_SAID} The model cannot be used: {cause}"


def _fit(
    collection: Collection, meanings: Meanings, meaning: Floats32, rows: Ids, query: Query
) -> Floats32:
    """From 0 to 1, how well each picture fits the words and the examples."""
    from features.semantic.descriptor import embed_picture

    embeddings = meanings.embeddings
    cosines = embeddings.cosines(rows, meaning)
    decoded = decoded_picture(collection, query)
    own = [] if decoded else query.own
    if own and embeddings.rows(np.array(own))[0] < 0:  # the job has not come to it yet
        decoded = decoded_picture(collection, replace(query, crop=(0, 0, 1, 1)))
    liked, disliked = (
        embeddings.rows(np.array(ids, np.int64))
        for ids in ([*own, *query.positive], query.negative)
    )
    positives = list(embeddings.vectors(liked[liked >= 0]))
    if decoded:
        positives.append(embed_picture(meanings.model, decoded.picture))
    for vectors, weight in (
        (positives, 1),
        (embeddings.vectors(disliked[disliked >= 0]), -NEGATIVE_WEIGHT),
    ):
        if len(vectors):
            # Pictures lie much nearer to pictures than to words, so the spreads are made equal.
            alike = embeddings.cosines(rows, np.mean(vectors, axis=0))
            scale = cosines.std() / (alike.std() + 1e-9)
            cosines = cosines + weight * scale * (alike - alike.mean())
    return np.asarray(1 / (1 + np.exp((MIDPOINT - cosines) / SPREAD)), np.float32)


def _class_ranks(
    collection: Collection, connection: Connection, state: State, query: Query, ids: Ids
) -> tuple[Floats32, int | None]:
    """Where the words are a class's name: 2 for its labels, 1 to 1.9 for its guesses, else 0."""
    ranks, model = np.zeros(len(ids), np.float32), None
    words = words_of(query.text or "")
    names = read_classes(collection.database, state).names.values()
    for name in {each for each in names if words and words_of(each) == words}:
        if query.mode == "auto":
            with suppress(Conflict):  # no model knows it
                guessed = Filter(guesses=(name,))
                members, scores = select_in_order(
                    collection, connection, state, guessed, "probability"
                )
                among = contains(np.sort(members), ids)
                if scores is not None:
                    ranks[among] = np.maximum(ranks[among], 1 + 0.9 * scores[ids[among]])
                    model = state.model_id
        labelled = collection.selections.get(connection, state, Filter(labels=(name,))).ids
        ranks[contains(labelled, ids)] = 2
    return ranks, model
