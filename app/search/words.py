"""A search by words: what the pictures show, what their files say, and the taught classes."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.errors import Conflict
from app.images.listing import select_in_order
from app.images.meanings import HOW_TO_GET_MORE, Meanings, read_meanings
from app.images.queries import no_image, read_images
from app.index.filter_cache import contains
from app.search.query import Answer, Query, Result, decoded_picture, narrowed, search
from app.search.retrieval import best_first
from app.store.classes import read_classes
from app.store.database import Connection, State, read_state
from app.store.filters import EVERYTHING, Filter
from app.store.text import words_of
from app.store.vectors import Ids
from app.store.words import CAMERA
from learning.types import Floats32

# A cosine of this size is about where a picture begins to fit the words.
MIDPOINT, SPREAD = 0.07, 0.03
NEGATIVE_WEIGHT = 0.5  # Rocchio's


def search_with_words(collection: Collection, query: Query) -> Answer:
    """Any search: one without `text` is passed on."""
    if not query.text:
        return search(collection, query)
    # "Apple" should not find all that was taken with an iPhone.
    said = Filter.parse(q=query.text)
    said = replace(said, sources=query.filter.sources.replace(CAMERA, ""))
    with collection.database.read() as connection:
        state = read_state(connection)
        meanings = read_meanings(collection, connection, state)
        ids = collection.selections.get(connection, state, query.filter).ids
        rows = meanings.embeddings.rows(ids) if meanings else np.full(len(ids), -1)
        awaiting = int((rows < 0).sum()) if meanings else 0
        warning = (
            None
            if meanings
            else f"Only names, labels and what the files say were searched. {HOW_TO_GET_MORE}"
        )
        examples = query.picture or query.image is not None or query.positive
        if examples and not (rows >= 0).any():
            wanted = replace(query.filter, words=query.filter.words + said.words)
            answer = search(collection, replace(query, text=None, filter=wanted))
            return replace(answer, warning=answer.warning or warning, awaiting_words=awaiting)

        _require(collection, connection, state, query)
        scores: NDArray[Any] = np.zeros(len(ids), np.float32)
        if meanings and (described := rows >= 0).any():
            scores[described] = _fit(collection, meanings, rows[described], query)
        else:
            said = replace(said, sources=query.filter.sources)
        named = contains(collection.selections.get(connection, state, said).ids, ids)
        ranks, model = _class_ranks(collection, connection, state, query, ids)
        # Tiers: what is named so, or guessed to be of that class, comes before what only looks so.
        ranks = np.where(named, np.maximum(ranks, 1), ranks)
        kept = (rows >= 0) | (ranks > 0)
        if ranks.any():
            scores = (ranks + (scores if not model or examples else 0.01 * scores)) / 3
        kept &= ~np.isin(ids, [query.image or -1, *query.positive, *query.negative])
        hits = best_first(ids[kept], scores[kept], query.offset + query.k)
        own = [query.image] if query.image is not None else []
        hits = narrowed(connection, query, hits, [*own, *query.positive])
        page = {hit.id: hit.score for hit in islice(hits, query.offset, query.offset + query.k)}
        found = read_images(collection, connection, state, list(page))
    results = [Result(**vars(image), score=page[image.id]) for image in found.values()]
    return Answer(model, None, results, warning, awaiting_words=awaiting)


def _require(collection: Collection, connection: Connection, state: State, query: Query) -> None:
    marked = np.array(
        [*query.positive, *query.negative, *[query.image] * (query.image is not None)], np.int64
    )
    if len(marked):
        present = collection.selections.get(connection, state, EVERYTHING).ids
        for unknown in marked[~contains(present, marked)]:
            raise no_image(int(unknown))


def _fit(collection: Collection, meanings: Meanings, rows: Ids, query: Query) -> Floats32:
    """From 0 to 1, how well each picture fits the words and the examples."""
    from features.semantic.descriptor import embed_picture

    embeddings = meanings.embeddings
    cosines = embeddings.cosines(rows, meanings.of_text(query.text or ""))
    decoded = decoded_picture(collection, query)
    own = [query.image] if query.image is not None and not decoded else []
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
            cosines = cosines + weight * (alike - alike.mean()) * cosines.std() / (
                alike.std() + 1e-9
            )
    return np.asarray(1 / (1 + np.exp((MIDPOINT - cosines) / SPREAD)), np.float32)


def _class_ranks(
    collection: Collection, connection: Connection, state: State, query: Query, ids: Ids
) -> tuple[Floats32, int | None]:
    """Where the words are a class's name: 1 plus its probability for its members, else 0."""
    ranks, model = np.zeros(len(ids), np.float32), None
    words = words_of(query.text or "")
    for name in {
        n
        for n in read_classes(collection.database, state).names.values()
        if words and words_of(n) == words
    }:
        if query.mode == "auto":
            with suppress(Conflict):  # no model knows it
                guessed = Filter(guesses=(name,))
                members, scores = select_in_order(
                    collection, connection, state, guessed, "probability"
                )
                among = contains(np.sort(members), ids)
                if scores is not None:
                    ranks[among], model = 1 + 0.9 * scores[ids[among]], state.model_id
        ranks[
            contains(collection.selections.get(connection, state, Filter(labels=(name,))).ids, ids)
        ] = 1.95
    return ranks, model
