"""Opening a model file and checking its format, without the cost of importing NumPy."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import ZipFile

FORMAT = 2


class UnreadableModel(ValueError):
    """The file is damaged or of another format; the message is a clause that says which."""


@contextmanager
def open_model_file(data: bytes) -> Iterator[tuple[Any, ZipFile]]:
    """The model's JSON and its archive. Any error while reading them is an UnreadableModel."""
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("model.json"))
            if (found := header["format"]) == FORMAT:
                yield header["model"], archive
                return
    except Exception as error:  # zipfile, json and NumPy raise a dozen kinds between them
        cause = f"no {error}" if isinstance(error, KeyError) else error
        raise UnreadableModel(f"its file is damaged ({cause})") from error
    raise UnreadableModel(f"its file has format {found}, and this version reads format {FORMAT}")


def check_model_file(data: bytes) -> None:
    """Check the format and the checksums; only `load_model` checks what the arrays hold."""
    with open_model_file(data) as (_, archive):
        if name := archive.testzip():
            raise ValueError(f"{name} has a wrong checksum")
