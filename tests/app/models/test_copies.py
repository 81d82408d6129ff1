import io

import pytest
from PIL import Image

from app.models.registry import get_version
from app.models.train import retrain
from tests.features.drawing import encoded, photographs


@pytest.mark.one_backend
def test_edited_copies_are_one_picture_in_the_report(api):
    for number, photo in enumerate(photographs()[:2]):
        photo = Image.open(io.BytesIO(encoded(photo)))
        width, height = photo.size
        crop = photo.crop((width // 8, height // 10, width, height))
        for name, copy in (("whole", photo), ("grey", photo.convert("L")), ("crop", crop)):
            image = api.upload(encoded(copy), f"{number}-{name}.jpg")
            api.ok("PATCH", f"/images/{image['id']}", json={"label": "photos"})
    [report] = get_version(api.collection, retrain(api.collection).model).per_class
    # Six labels, but two pictures: too few to tell.
    assert (report.labels, report.recall, report.needs_labels) == (6, None, True)
