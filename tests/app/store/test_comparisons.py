"""The grammar of `where`: what is clearly meant works, and what is not names its cause."""

import json

import pytest

from tests.drawing import draw

ITEMS = {
    "a": {"price": 9.5, "v": "1.1", "in_stock": True, "day": "2025-12-31", "colour": "red"},
    "b": {"price": 20, "v": "1.10", "in_stock": False, "day": "2026-01-31T18:30:00"},
    "c": {"price": 100, "v": 1.1, "day": "2026-02-01 08:00", "colour": ["red", "blue"]},
    "d": {
        "price": "19.90",
        "code": "007",
        "size": {"width": 5},
        "sku": "2026-120",
        "was": 30,
        "colour": "green",
    },
    "e": {"code": 7, "note": "x" * 300, "cost": "20 kg", "sku": "2026-12", "was": "15,00"},
    "f": None,
}


@pytest.fixture
def shop(api):
    files = [("files", (name, draw(seed=n))) for n, name in enumerate(ITEMS)]
    metadata = [json.dumps(each) if each else "" for each in ITEMS.values()]
    api.ok("POST", "/images", files=files, data={"key": list(ITEMS), "metadata": metadata})
    return api


def test_what_is_clearly_meant_works(shop):
    for where, names in {
        "price<=20": "abd",
        "price<=20,00": "abd",
        "price<=20€": "abd",
        "price <= $ 20": "abd",
        "price=<20": "abd",
        "price=>20": "bc",
        "price≥20": "bc",
        "price=9.50": "a",
        "price=9,5": "a",
        "price=20.0": "b",
        "price!=20": "acdef",
        "price<>20": "acdef",
        ("price>9.5", "price<100"): "bd",
        "v=1.10": "bc",
        "v=1.1": "ac",
        "code=007": "d",
        "code=7": "e",
        "in_stock=True": "a",
        "in_stock==FALSE": "b",
        "in_stock": "ab",
        "!in_stock": "cdef",
        "size": "d",
        "note": "e",
        f"note={'x' * 300}": "e",
        f"note={'x' * 301}": "",
        'colour="red"': "ac",
        "colour!=red": "bdef",
        ("colour!=blue", "colour!=green", "colour"): "a",
        ("colour=blue", "colour=green"): "cd",
        "colour>=h": "ac",
        "day>=2026": "bc",
        "day<=2025": "a",
        "day>2025": "bc",
        "day=2026-01": "b",
        "day=2026-01-31": "b",
        "day<=2026-1-31": "ab",
        "day<2026/01/31": "a",
        "day>2026-01-31": "c",
        "day>=2026-02-01T07:00": "c",
        "day<=2026-01-31 18:30": "ab",
        "sku=2026": "",
        "sku=2026-12": "e",
        "was<=20": "e",
        "price>='20'": "bc",
        "day<=2026-01-31T18:30:00.000Z": "ab",
        "weight>5": "",
        "weight!=5": "abcdef",
    }.items():
        assert "".join(sorted(shop.images(where=where))) == names, where
        found = shop.search(draw(), where=where)["results"]
        assert "".join(sorted(each["name"] for each in found)) == names, where


def test_what_is_not_clear_names_its_cause(shop):
    for where, cause in {
        "price<=1,000": "1234.5",
        "price<=20kg": "1234.5",
        "price<=cheap": "cannot be compared",
        "price<=": "needs one value",
        "10<price<20": "each bound",
        "price<=20,colour=red": "each bound",
        "colour=red,price<=20": "Repeat `where`",
        "colour=red,blue": "Repeat `where`",
        "colour=mauve,red": "Repeat `where`",
        "in_stock=1": "cannot be compared",
        "day=31.01.2026": "2026-01-31",
        "price=10-20": "1234.5",
        "metadata.price<=20": "Did you mean 'price'",
        "price:20": "compare 'price' with",
        "day>=31.01.2026": "2026-01-31",
        "day>=2026-13-01": "2026-01-31",
        "day>=yesterday": "2026-01-31",
        "cost<=20": "'20 kg'",
        "prise<=20": "Did you mean 'price'",
        "pirce<=20": "Did you mean 'price'",
        "Price": "Did you mean 'price'",
        "color!=red": "Did you mean 'colour'",
        "size.widths=5": "Did you mean 'size.width'",
        "=5": "FIELD=VALUE",
        "!price=5": "FIELD=VALUE",
    }.items():
        assert cause in shop.refusal(422, "GET", "/images", params={"where": where}), where
        assert cause in shop.refusal(422, "GET", "/images/1/similar", params={"where": where}), (
            where
        )
    assert "'colour'" in shop.refusal(422, "GET", "/images/1/similar?group_by=color")
    assert len(shop.ok("GET", "/images/1/similar?group_by=brand")["results"]) == 5


def test_a_filter_follows_changes_of_kind_and_value(shop):
    assert set(shop.images(where="v=1.10")) == {"b", "c"}
    patches = [{"key": "a", "metadata": {"v": 1.1}}, {"key": "c", "metadata": {"v": "1.1"}}]
    shop.ok("PATCH", "/images", json={"items": patches})
    assert set(shop.images(where="v=1.10")) == {"a", "b"}
    assert set(shop.images(where="!colour")) == {"b", "e", "f"}
    shop.ok("PATCH", "/images", json={"items": [{"key": "a", "metadata": {"colour": None}}]})
    shop.ok("POST", "/images/delete", json={"keys": ["f"]})
    assert set(shop.images(where="!colour")) == {"a", "b", "e"}


@pytest.mark.one_backend
def test_a_repeated_parameter_is_never_dropped(shop):
    assert set(shop.images(key=["a", "b", "zz"])) == {"a", "b"}
    assert len(shop.search(draw(), key=["a", "b"])["results"]) == 2
    for path in ("/images?limit=1&limit=2", "/images?name=a&name=b", "/images/1/similar?k=1&k=2"):
        assert "given 2 times" in shop.refusal(422, "GET", path)
    two = [("file", ("q.jpg", draw(seed=seed))) for seed in (1, 2)]
    for path in ("/search", "/labels/import"):
        assert "file: given 2 times" in shop.refusal(422, "POST", path, files=two)


def test_a_name_is_found_as_it_is_shown(api):
    for seed, name in enumerate(["2019/Été/IMG_1.jpg", "2019/Été/old/IMG_1.jpg", "caf\\xe9.jpg"]):
        api.upload(draw(seed=seed), name)
    for text, count in {"Été/img_1": 1, "2019/Été/": 2, "img_1": 2, "CAF": 1, "%": 0}.items():
        assert len(api.images(name=text)) == count, text
