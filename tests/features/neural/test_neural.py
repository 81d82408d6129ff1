"""The real default model on a few pictures, and tiny untrained ones for other architectures."""

import json
import sys

import numpy as np
import pytest

from features import registry
from features.image.decode import decode
from features.neural import embedder
from tests.features.drawing import copies, noise, photographs, picture

torch = pytest.importorskip("torch", reason="needs the neural extra")
transformers = pytest.importorskip("transformers", reason="needs the neural extra")
TINY = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
TINY |= {"image_size": 32, "patch_size": 16}


@pytest.fixture(scope="module")
def features():
    return registry.load(registry.identify("neural"))


def saved(model, folder):
    model.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return registry.identify("neural", str(folder))


def test_the_real_model_finds_copies_whatever_their_batch(features):
    images = photographs()[:4]
    originals = features.describe([picture(image) for image in images])
    assert (originals.shape, originals.dtype) == ((4, len(features.names)), np.float32)
    assert features.describe([picture(images[2])])[0] == pytest.approx(originals[2], abs=1e-3)
    edited = features.describe([decode(copies(image)["half size"]) for image in images])
    distances = np.linalg.norm(edited[:, None] - originals, axis=2)
    assert np.array_equal(distances < 0.4, np.eye(4))
    assert 0.8 < distances[~np.eye(4, dtype=bool)].mean() < 1.3


def test_eight_bits_stay_close_to_full_precision(features, monkeypatch):
    pictures = [picture(image) for image in photographs()[:2]]
    quick = features.describe(pictures)
    monkeypatch.setattr("features.neural.int8.is_supported", lambda: False)
    exact = embedder.Embedder(registry.DEFAULT_MODEL).describe(pictures)
    assert np.linalg.norm(quick - exact, axis=1).max() < 0.15


def test_a_downloaded_model_is_found_without_the_network(features, monkeypatch):
    attempts = []
    monkeypatch.setattr("socket.socket.connect", lambda *where: attempts.append(where))
    monkeypatch.setattr("huggingface_hub.HfApi.repo_info", lambda *a, **k: attempts.append(a))
    embedder.Embedder(registry.DEFAULT_MODEL)
    assert not attempts


@pytest.mark.parametrize(
    "build",
    [
        lambda: transformers.ViTModel(transformers.ViTConfig(hidden_size=768, **TINY)),
        lambda: transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=32, **TINY)),
        lambda: transformers.ResNetModel(
            transformers.ResNetConfig(hidden_sizes=[8, 512], depths=[1, 1])
        ),
        lambda: transformers.CLIPVisionModel(transformers.CLIPVisionConfig(hidden_size=32, **TINY)),
        lambda: transformers.ViTMAEModel(transformers.ViTMAEConfig(hidden_size=32, **TINY)),
    ],
    ids=["wide ViT", "narrow DINOv2", "ResNet", "CLIP", "ViT-MAE"],
)
def test_a_folder_may_hold_another_model_of_any_width(build, tmp_path):
    torch.manual_seed(0)
    identity = saved(build(), tmp_path)
    assert identity == f"neural-1:{tmp_path}"
    pictures = [picture(photographs()[0]), picture(noise(0, 1, 300))]
    descriptors = registry.load(identity).describe(pictures)
    assert descriptors.shape == (2, 384)
    assert np.linalg.norm(descriptors[0] - descriptors[1]) > 0.01
    assert np.array_equal(embedder.Embedder(str(tmp_path)).describe(pictures), descriptors)


def test_clip_is_read_as_transformers_saves_it(tmp_path):
    half = {"hidden_size": 32, **TINY}
    config = transformers.CLIPConfig(text_config=half, vision_config=half)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    transformers.CLIPProcessor(pictures, transformers.CLIPTokenizer()).save_pretrained(tmp_path)
    assert not (tmp_path / "preprocessor_config.json").exists()
    one, other = embedder.Embedder(str(tmp_path)).describe([picture(noise(n)) for n in (0, 1)])
    assert np.linalg.norm(one - other) > 0.01


@pytest.mark.parametrize("changed", [None, lambda *_: torch.zeros(1, 4, 16)])
def test_full_precision_stands_in_for_changed_private_operators(tmp_path, monkeypatch, changed):
    saved(transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=32, **TINY)), tmp_path)
    usual = embedder.Embedder(str(tmp_path)).describe([picture(noise(0))])
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", changed, raising=False)
    exact = embedder.Embedder(str(tmp_path)).describe([picture(noise(0))])
    assert np.linalg.norm(exact - usual) < 0.05


def test_missing_packages_name_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(registry.FeaturesUnavailable, match=r"`neural` extra \(torch missing\)"):
        registry.load(registry.identify("neural", "owner/model"))


def test_missing_weights_give_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "preprocessor_config.json").write_text("{}")
    for model, cause in (
        ("owner/model", "cannot download the model owner/model"),
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "has no model.safetensors"),
    ):
        with pytest.raises(registry.FeaturesUnavailable, match=cause) as raised:
            registry.load(registry.identify("neural", str(model)))
        assert "\n" not in str(raised.value)


@pytest.mark.parametrize("damage", ["cut short", "a layer missing"])
def test_damaged_weights_are_refused_and_never_filled_in_at_random(tmp_path, damage):
    model = transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=32, **TINY))
    if damage == "a layer missing":
        del model.encoder.layer[1]
    identity = saved(model, tmp_path)
    if damage == "cut short":
        (tmp_path / "model.safetensors").write_bytes(b"\x40" + bytes(20))
    with pytest.raises(registry.FeaturesUnavailable, match="cannot read"):
        registry.load(identity).describe([])
