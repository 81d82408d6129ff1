"""The flow of docs/api.md through a generated client: URL TOKEN PICTURE..."""

import io
import sys
import time
from base64 import b64encode
from pathlib import Path

from lookalike_client import AuthenticatedClient, models
from lookalike_client.api.images import delete_images, get_images, list_images, patch_images, upload
from lookalike_client.api.labels import list_labels
from lookalike_client.api.models import classify, retrain
from lookalike_client.api.search import search, similar
from lookalike_client.api.upkeep import get_job
from lookalike_client.types import File

url, token, *names = sys.argv[1:]
paths = list(map(Path, names))
api = {"client": AuthenticatedClient(url, token, raise_on_unexpected_status=True)}


def file(path):
    return File(io.BytesIO(path.read_bytes()), path.name, "image/jpeg")


body = models.BodyUpload(list(map(file, paths)), [path.parent.name for path in paths], key=names)
assert [each.status for each in upload.sync(**api, body=body).items] == ["created"] * len(paths)
assert sum(each.count for each in list_labels.sync(**api).items) == len(paths)

patches = models.Patches.from_dict({"items": [{"key": names[0], "metadata": {"price": 5}}]})
assert patch_images.sync(**api, body=patches).changed == 1
assert [each.key for each in list_images.sync(**api, where=["price<=20"]).items] == names[:1]
[found] = get_images.sync(**api, body=models.Selection(keys=names[:1])).items
assert found.image.metadata["price"] == 5
assert len(similar.sync(found.id, **api, k=3).results) == 3
encoded = b64encode(paths[1].read_bytes()).decode()
for body in (
    models.SearchFilesBody(file=file(paths[1])),
    models.SearchJsonBody(file_base64=encoded),
):
    assert search.sync(**api, body=body, k=2).results[0].key == names[1]

job = retrain.sync(**api, body=models.Recipe.from_dict({"method": "dem"}))
while (job := get_job.sync(job.id, **api)).status in ("queued", "running"):
    time.sleep(0.1)
[guessed] = classify.sync(**api, body=models.BodyClassify([file(paths[0])])).items
assert guessed.label == paths[0].parent.name
assert delete_images.sync(**api, body=models.Selection(keys=names)).changed == len(paths)
assert similar.sync(found.id, **api).error.code == "not_found"
