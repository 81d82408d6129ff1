"""Search by words beside the model card's recipe: python -m benchmarks.words DATA WORK [PART...]

The parts are `search`, `names`, `few_names`, `speed` and `common_words`. For the first four every
image is called x.jpg, so no name gives it away.
"""

import csv
import io
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score

from app.collection import Collection
from app.images.listing import list_images
from app.ingest.upload import Upload, upload
from app.labels.names import list_names, set_names
from app.models.reextract import change_features
from app.models.train import retrain
from app.search.query import Query
from app.search.words import search_with_words
from app.settings import Settings
from app.store.database import chunks
from app.store.filters import EVERYTHING, Filter
from app.store.pictures import digest_of
from benchmarks.large import build_collection
from benchmarks.measuring import settings_of
from features.image.decode import decode
from features.neural.embedder import find_model
from features.registry import identify, load
from features.semantic.descriptor import FILES, embed_picture, embed_text
from features.semantic.zero_shot import name_vector
from tests.running import Server

FEATURES = identify("semantic")
MODEL = FEATURES.partition(":")[2]
SAMPLE = 200  # pictures of a set that the card's recipe, which is slow, is run on


@cache
def card() -> tuple[Any, Any]:
    torch.set_num_threads(1)
    folder = find_model(MODEL, [*FILES, "tokenizer*.json", "special_tokens_map.json"])
    return transformers.AutoModel.from_pretrained(
        folder
    ).eval(), transformers.AutoProcessor.from_pretrained(folder)


def prepared(data: bytes) -> Any:
    return card()[1](images=[Image.open(io.BytesIO(data)).convert("RGB")], return_tensors="pt")[
        "pixel_values"
    ]


@torch.inference_mode()
def card_picture(data: bytes) -> Any:
    vector = card()[0].vision_model(prepared(data)).pooler_output[0]
    return (vector / vector.norm()).numpy()


@torch.inference_mode()
def card_text(text: str) -> Any:
    inputs = card()[1](
        text=[text.lower()], padding="max_length", max_length=64, return_tensors="pt"
    )
    vector = card()[0].text_model(**inputs).pooler_output[0]
    return (vector / vector.norm()).numpy()


def subjects(data: Path, name: str) -> dict[Path, set[str]]:
    if name == "corel5k":
        rows = csv.DictReader((data / name / "keywords.csv").open())
        return {
            data / name / r["image"]: set(r["keywords"].split())
            for r in rows
            if r["image"].startswith("test")
        }
    return {
        path: {path.parent.name.replace("_", " ")} for path in sorted((data / name).rglob("*.jpg"))
    }


def key_of(path: Path) -> str:
    """In digits, since keys are searched too and the path names the class."""
    return str(int(digest_of(bytes(path))[:15], 16))


def collection_of(paths: Sequence[Path], home: Path) -> Collection:
    collection = Collection(Settings(data_dir=home, features="semantic"), create=True)
    for batch in chunks(paths, 500):
        upload(
            collection, [Upload("x.jpg", 0, path.read_bytes, None, key_of(path)) for path in batch]
        )
    change_features(collection, FEATURES)
    return collection


def search(data: Path, work: Path) -> Iterator[str]:
    for name in ("ucmerced", "objects", "corel5k"):
        truth = subjects(data, name)
        paths = list(truth)[:: 1 if name == "corel5k" else max(1, len(truth) // SAMPLE)]
        collection = collection_of(paths, work / f"{name}-sample")
        if not (saved := work / f"{name}-card.npy").exists():
            np.save(saved, [card_picture(path.read_bytes()) for path in paths])
        precisions = []
        for words in sorted(set().union(*(truth[path] for path in paths))):
            results = search_with_words(collection, Query(text=words, k=1_000)).results
            ours = {result.key: result.score for result in results}
            both = [ours[key_of(path)] for path in paths], np.load(saved) @ card_text(words)
            precisions.append(
                [average_precision_score([words in truth[p] for p in paths], s) for s in both]
            )
        yield "{}: {} pictures, {} queries, mAP {:.3f}, the card's {:.3f}".format(
            name, len(paths), len(precisions), *np.mean(precisions, axis=0)
        )


def names(data: Path, work: Path) -> Iterator[str]:
    """The share that is guessed right, where "no class" is wrong, and by the likeliest class."""
    for name in ("ucmerced", "corel1k", "objects", "grocery"):
        named = subjects(data, name)
        truth = {key_of(path): min(words) for path, words in named.items()}
        collection, classes = (
            collection_of(list(named), work / name),
            sorted(set(truth.values())),
        )
        set_names(collection, classes, list_names(collection))
        retrain(collection)
        images = list_images(collection, EVERYTHING, len(truth), order="oldest").items
        guessed = np.mean([(each.guess and each.guess.label) == truth[each.key] for each in images])
        columns = [
            {
                i.key: i.probability
                for i in list_images(collection, Filter(), len(truth), 0, "probability", c).items
            }
            for c in classes
        ]
        likeliest = np.mean(
            [classes[np.argmax([c[key] for c in columns])] == truth[key] for key in truth]
        )
        embeddings = np.array([embed_picture(MODEL, decode(path.read_bytes())) for path in named])
        zero_shot = max(
            np.mean(
                np.array(classes)[(embeddings @ texts.T).argmax(axis=1)] == list(truth.values())
            )
            for template in ("{}", "this is a photo of {}.")
            for texts in [np.array([embed_text(MODEL, template.format(c)) for c in classes])]
        )
        yield f"{name}: guessed {guessed:.3f}, likeliest {likeliest:.3f}, zero-shot {zero_shot:.3f}"


def few_names(data: Path, work: Path) -> Iterator[str]:
    """F1 of the guesses for three names, beside the likeliest name above a cut on its cosine.

    The cut is the one that is best over all the sets, which takes their true classes to find.
    """
    cuts, figures = np.arange(0.06, 0.15, 0.005), {}
    for name in ("ucmerced", "corel1k", "objects", "grocery"):
        named = subjects(data, name)
        collection, found = collection_of(list(named), work / name), []
        embeddings = np.array([embed_picture(MODEL, decode(path.read_bytes())) for path in named])
        for seed in range(100, 104):
            three = Random(seed).sample(sorted(set().union(*named.values())), 3)
            set_names(collection, three, list_names(collection))
            retrain(collection)
            images = list_images(collection, EVERYTHING, len(named)).items
            guess = {each.key: each.guess and each.guess.label for each in images}
            ours = [[guess[key_of(path)] == each for each in three] for path in named]
            texts = [name_vector(partial(embed_text, MODEL), each) for each in three]
            cosines = embeddings @ np.transpose(texts)
            likeliest = cosines == cosines.max(axis=1, keepdims=True)
            truth = [[each in own for each in three] for own in named.values()]
            ways = [ours, *(likeliest & (cosines > cut) for cut in cuts)]
            found.append([f1_score(truth, way, average="macro", zero_division=0) for way in ways])
        figures[name] = np.mean(found, axis=0)
    best = 1 + np.mean([*figures.values()], axis=0)[1:].argmax()
    for name, f1 in figures.items():
        yield f"{name}: F1 {f1[0]:.3f}, the cut's {f1[best]:.3f}, this set's own {f1[1:].max():.3f}"


def common_words(data: Path, work: Path) -> Iterator[str]:
    """A search over HTTP among a million images, when each word is asked for the first time."""
    build_collection(home := work / "1000000", data, 1_000_000, train=False)
    with Server(settings_of(home), "--no-worker") as server:

        def milliseconds(image: int, **filters: str) -> float:
            given = {"image": image, "match": False, **filters}
            answer = server.api.post("/search", json=given).raise_for_status()
            return 1000 * answer.elapsed.total_seconds()

        milliseconds(1, q="nothing")
        for words in ("5123", "beach", "7", "jpg", "beach jpg", "51*"):
            plain = np.median([milliseconds(image) for image in range(1, 22)])
            first, *later = (milliseconds(image, q=words) for image in range(1, 22))
            yield f"{words}: {first:.1f} ms, later {np.median(later):.1f}, no words {plain:.1f}"


def speed(data: Path, work: Path) -> Iterator[str]:
    """Processor time on one thread, each way in turn on each input."""
    files = [path.read_bytes() for path in sorted((data / "corel1k").rglob("*.jpg"))[::60]]
    if not (exported := work / "vision.onnx").exists():
        work.mkdir(parents=True, exist_ok=True)
        torch.onnx.export(
            card()[0].vision_model,
            (prepared(files[0]),),
            exported,
            input_names=["pixels"],
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    pictures = {
        "ours": lambda file: load(FEATURES).describe([decode(file)]),
        "the card's": card_picture,
        "ONNX Runtime float32": lambda file: session.run(None, {"pixels": prepared(file).numpy()}),
    }
    collection = collection_of(sorted((data / "corel1k").rglob("*.jpg")), work / "corel1k")
    texts = {
        "ours": lambda text: search_with_words(collection, Query(text=text)),
        "the card's": card_text,
    }
    yield from _timed("a picture", pictures, files)
    yield from _timed("a text query", texts, [f"{count} horses in a field" for count in range(17)])


def _timed(
    what: str, ways: dict[str, Callable[[Any], object]], inputs: Sequence[Any]
) -> Iterator[str]:
    def milliseconds(way: Callable[[Any], object], given: object) -> float:
        start = time.process_time()
        way(given)
        return 1000 * (time.process_time() - start)

    times = np.median(
        [[milliseconds(way, each) for way in ways.values()] for each in inputs], axis=0
    )
    for name, spent in zip(ways, times, strict=True):
        yield f"{what}, {name}: {spent:.0f} ms, {spent / times[0]:.1f}x"


if __name__ == "__main__":
    for part in sys.argv[3:] or ("search", "names", "few_names", "speed", "common_words"):
        for line in globals()[part](*(Path(each).resolve() for each in sys.argv[1:3])):
            print(line, flush=True)
