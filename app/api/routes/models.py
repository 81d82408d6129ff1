from typing import Annotated, Any

from fastapi import Response
from pydantic import Field
from pydantic_core import to_json

from app.api.parameters import Current, Items, PathId, Strict
from app.api.routing import Router
from app.labels.supervision import check_trainable
from app.models import registry
from app.models.registry import MapImage, Version, VersionDetail
from app.store.jobs import Job, enqueue
from learning.methods import Method

router = Router(tags=["models"])
LATER: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "A job prepares it first"}
}


class Recipe(Strict):
    method: Method = "cfs-em"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


@router.post("/admin/retrain", status_code=202)
def retrain(collection: Current, recipe: Recipe | None = None) -> Job:
    """Train in the background. The new model becomes active unless it is clearly worse."""
    check_trainable(collection, (recipe := recipe or Recipe()).method)
    return enqueue(collection.database, "retrain", **recipe.model_dump())


@router.get("/models")
def list_models(collection: Current) -> Items[Version]:
    return Items(registry.list_versions(collection))


@router.get("/models/{model_id}")
def get_model(collection: Current, model_id: PathId) -> VersionDetail:
    return registry.get_version(collection, model_id)


@router.get("/models/{model_id}/map")
def get_map(collection: Current, model_id: PathId) -> Items[MapImage]:
    """A sample of the training images, laid out in 2-D by the synthesized space."""
    return Items(registry.get_map(collection, model_id))


@router.post("/admin/models/{model_id}/activate", response_model=VersionDetail, responses=LATER)
def activate(collection: Current, model_id: PathId) -> VersionDetail | Response:
    """Search with this model from now on. Rolling back is activating an earlier one."""
    return _activation(collection, model_id) or registry.get_version(collection, model_id)


@router.post("/admin/models/deactivate", status_code=204, responses=LATER)
def deactivate(collection: Current) -> Response:
    """Search by appearance alone, as before the first training."""
    return _activation(collection, None) or Response(status_code=204)


def _activation(collection: Current, model_id: int | None) -> Response | None:
    job = registry.request_activation(collection, model_id)
    return Response(to_json(job), 202, media_type="application/json") if job else None
