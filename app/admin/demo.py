"""The sample collection: varied crops of the public-domain and CC0 photographs in scikit-image."""

import io
import math
from importlib.util import find_spec
from pathlib import Path
from random import Random

from PIL import ExifTags, Image, ImageEnhance, ImageOps

from app.collection import Collection
from app.errors import Unavailable
from app.ingest.upload import Upload, upload
from app.progress import Progress, part
from app.settings import Settings
from app.store.database import chunks

# Most classes join photographs that look nothing alike, which only learning can bring together.
CLASSES = {
    "space": ("astronaut.png", "rocket.jpg", "hubble_deep_field.jpg"),
    "medicine": ("ihc.png", "retina.jpg"),
    "ground": ("grass.png", "gravel.png", "brick.png"),
    "cat": ("chelsea.png",),
    "coffee": ("coffee.png",),
    "coins": ("coins.png",),
}
CAPTIONS = {
    "chelsea": "A tabby cat",
    "coffee": "A cup of espresso",
    "astronaut": "An astronaut in her suit",
    "hubble_deep_field": "Distant galaxies",
}
CROPS_PER_CLASS = 60
LABELS_PER_CLASS = 10
SIZE = (384, 288)


def demo_environment() -> dict[str, str]:
    """Settings that keep the demo out of the owner's collection."""
    shared = ("DATABASE_URL", "S3_URL", "DASK_SCHEDULER")
    unset = {f"LOOKALIKE_{name}": "" for name in shared}
    return {"LOOKALIKE_DATA_DIR": str(Settings().data_dir / "demo"), **unset}


def fill_demo(collection: Collection, progress: Progress) -> None:
    """Add the pictures and train, unless that has been done."""
    if collection.database.state().model_id:
        return
    from app.models.train import retrain

    if not (spec := find_spec("skimage")) or not spec.origin:
        raise Unavailable("The demo's photographs come with the `demo` extra, which is missing.")
    folder, random = Path(spec.origin).with_name("data"), Random(0)
    uploads: list[Upload] = []
    for label, files in CLASSES.items():
        progress(0.2 * len(uploads) / (len(CLASSES) * CROPS_PER_CLASS), "Making pictures")
        photos = [(Path(file).stem, Image.open(folder / file).convert("RGB")) for file in files]
        for number in range(CROPS_PER_CLASS):
            stem, photo = photos[number % len(photos)]
            file = _crop(photo, random, CAPTIONS.get(stem, ""))
            labels = [label] if number < LABELS_PER_CLASS else None
            uploads.append(Upload(f"{stem}/{number + 1}.jpg", file.tell(), file.getvalue, labels))
    random.shuffle(uploads)
    uploads += _edited_copies(folder)
    for batch in chunks(uploads, collection.settings.max_batch):
        upload(collection, batch)
    retrain(collection, progress=part(progress, 0.3, 1))


def _edited_copies(folder: Path) -> list[Upload]:
    """Queries that show matching. The page offers them first, by their metadata."""
    cat, coffee, rocket = (
        Image.open(folder / file).convert("RGB").resize((384, 256))
        for file in ("chelsea.png", "coffee.png", "rocket.jpg")
    )
    table = Image.new("RGB", (520, 400), "#6b4a2f")
    paper = ImageOps.expand(coffee, 12, "white").convert("RGBA")
    paper = paper.rotate(12, Image.Resampling.BICUBIC, expand=True)
    table.paste(paper, (30, 20), paper)
    screen = Image.new("RGB", (560, 420), "#f1f1f4")
    screen.paste("#3b4a6b", (0, 0, 560, 44))
    screen.paste(rocket, (140, 90))
    copies = {"print": table, "screenshot": screen, "mirrored": ImageOps.mirror(cat)}
    uploads = []
    for name, picture in copies.items():
        picture.save(file := io.BytesIO(), "JPEG", quality=88)
        uploads.append(
            Upload(f"try/{name}.jpg", file.tell(), file.getvalue, metadata={"demo": "match"})
        )
    return uploads


def _crop(photo: Image.Image, random: Random, caption: str = "") -> io.BytesIO:
    """A view of `photo` with its own place, zoom, tilt and light."""
    angle = random.uniform(-0.25, 0.25)
    cos, sin = math.cos(angle), math.sin(angle)
    reach = (SIZE[0] * cos + SIZE[1] * abs(sin), SIZE[1] * cos + SIZE[0] * abs(sin))
    zoom = random.uniform(0.5, 1) * min(photo.width / reach[0], photo.height / reach[1])
    x, y = (
        random.uniform(zoom * span / 2, side - zoom * span / 2)
        for span, side in zip(reach, photo.size, strict=True)
    )
    a, b = zoom * cos, zoom * sin
    half_width, half_height = SIZE[0] / 2, SIZE[1] / 2
    matrix = (
        a,
        b,
        x - a * half_width - b * half_height,
        -b,
        a,
        y + b * half_width - a * half_height,
    )
    view = photo.transform(SIZE, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    if random.random() < 0.5:
        view = ImageOps.mirror(view)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Color):
        view = enhancer(view).enhance(random.uniform(0.8, 1.2))
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = caption
    view.save(file := io.BytesIO(), "JPEG", quality=88, exif=exif)
    return file
