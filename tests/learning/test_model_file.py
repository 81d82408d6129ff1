import io
import json
import subprocess
import sys
from pathlib import Path
from typing import get_args
from zipfile import ZipFile

import numpy as np
import pytest

from learning.methods import Method
from learning.model_file import UnreadableModel, dump_model, load_model
from learning.model_header import check_model_file
from migrations.model_format_1 import convert

# A model of each method as commit 9a5ceb4 wrote it, and the posteriors that it gave for "rows".
# The trees of "cfs-em" have discriminant directions among their leaves.
RELEASED = dict(np.load(Path(__file__).with_name("models_of_format_1.npz")))
IDS = {"buses": 7, "café": 2, "horses": 40}
OLD = RELEASED["cfs-em"].tobytes()
NEW = convert(OLD, IDS)


def with_file(name, content):
    with ZipFile(io.BytesIO(NEW)) as old, ZipFile(out := io.BytesIO(), "w") as new:
        for each in old.namelist():
            new.writestr(each, content if each == name else old.read(each))
    return out.getvalue()


@pytest.mark.parametrize("method", get_args(Method))
def test_a_released_model_gives_the_same_posteriors_after_conversion(method):
    data, expected = RELEASED[method].tobytes(), RELEASED[f"{method} posteriors"]
    converted = load_model(convert(data, IDS))
    for model in (converted, load_model(dump_model(converted))):
        assert (model.method, model.class_ids) == (method, (7, 2, 40))
        assert model.encode(RELEASED["rows"]) == pytest.approx(expected, abs=1e-4)
    known = expected.sum(axis=1) > 0.5
    guesses = np.where(known, np.array([7, 2, 40])[expected.argmax(axis=1)], -1)
    assert np.array_equal(converted.predict(expected)[0], guesses)


@pytest.mark.parametrize("data", [b"", OLD[:-100], OLD[:5000] + b"damage" + OLD[5006:], NEW])
def test_only_a_whole_file_of_format_1_is_converted(data):
    with pytest.raises(ValueError, match="format 1"):
        convert(data, IDS)


def test_the_quick_check_finds_damage_and_other_formats_without_numpy():
    check_model_file(NEW)
    for data, cause in ((OLD, "format 1"), (NEW[:5000] + b"damage" + NEW[5006:], "damaged")):
        with pytest.raises(UnreadableModel, match=cause):
            check_model_file(data)
    code = "import sys, learning.model_header; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


def test_another_format_is_named():
    with pytest.raises(UnreadableModel, match="has format 1"):
        load_model(OLD)


@pytest.mark.parametrize("header", ["", "[]", "{}", '{"format": 2}', '{"format": 2, "model": 1}'])
def test_a_bad_header_is_unreadable(header):
    with pytest.raises(UnreadableModel, match="damaged"):
        load_model(with_file("model.json", header))


@pytest.mark.parametrize("class_ids", [[1, 2], list(IDS), None])
def test_classes_that_do_not_fit_are_unreadable(class_ids):
    header = json.loads(ZipFile(io.BytesIO(NEW)).read("model.json"))
    header["model"]["class_ids"] = class_ids
    with pytest.raises(UnreadableModel, match="damaged"):
        load_model(with_file("model.json", json.dumps(header)))


def test_any_array_that_is_cut_or_of_the_wrong_shape_is_unreadable():
    archive = ZipFile(io.BytesIO(NEW))
    for name in set(archive.namelist()) - {"model.json"}:
        np.save(reshaped := io.BytesIO(), np.load(archive.open(name))[None])
        for content in (archive.read(name)[:-3], reshaped.getvalue()):
            with pytest.raises(UnreadableModel, match="damaged"):
                load_model(with_file(name, content))


def test_a_changed_byte_is_noticed_or_harmless():
    expected = dump_model(load_model(NEW))
    for at in range(0, len(NEW), 97):
        try:
            model = load_model(NEW[:at] + bytes([NEW[at] ^ 0xFF]) + NEW[at + 1 :])
        except UnreadableModel:
            continue
        assert dump_model(model) == expected
