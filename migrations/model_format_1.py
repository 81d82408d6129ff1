"""Convert a model file of format 1, which names its classes, to format 2, which has their ids.

Both formats are fixed, so this module imports nothing from `learning` and never changes.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from zipfile import ZipFile, ZipInfo

# Each part's new name, and those of its fields that have new names.
_PARTS = {
    "Model": ("model", {"classes": "class_ids", "reach": "duplicate_radius", "memory": "held_out"}),
    "Memory": (
        "held_out",
        {"taught": "trained_checksums", "tested": "checksums", "answers": "posteriors"},
    ),
    "Classifier": (
        "classifier",
        {
            "owners": "component_classes",
            "sharpness": "inverse_temperature",
            "strange": "novelty_threshold",
        },
    ),
    "Gaussians": ("gaussians", {}),
    "Scaling": ("scaling", {"knee": "arcsinh"}),
    "Operators": ("operators", {"directions": "extra_leaves"}),
    "Discriminant": ("kernel_discriminant", {"anchors": "landmarks"}),
    "Views": ("views", {}),
    "Projection": ("projection", {}),
    "Basis": ("basis", {}),
    "Kernel": ("kernel", {}),
}


def convert(data: bytes, class_ids: Mapping[str, int]) -> bytes:
    """The same model in format 2; its arrays are copied. Raises ValueError on a damaged file."""
    with _opened(data) as (old, model), ZipFile(out := io.BytesIO(), "w") as new:
        model["classes"] = [int(class_ids[name]) for name in model["classes"]]
        new.writestr(ZipInfo("model.json"), json.dumps({"format": 2, "model": _renamed(model)}))
        for name in old.namelist():
            if name != "model.json":
                new.writestr(ZipInfo(name), old.read(name))
    return out.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("model.json"))
            if header["format"] != 1:
                raise ValueError(f"it has format {header['format']}")
            yield archive, header["model"]
    except Exception as error:  # zipfile and json raise a dozen kinds between them
        raise ValueError(f"not a whole model file of format 1 ({error})") from error


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict) or "array" in value:
        return value
    part, fields = _PARTS[value["part"]]
    return {fields.get(name, name): _renamed(item) for name, item in value.items()} | {"part": part}
