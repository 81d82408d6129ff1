from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.api.parameters import Current, Items, PathId, Strict
from app.images import queries
from app.jobs.queue import Job, enqueue
from app.models import registry
from app.models.registry import MapImage, Version, VersionDetail
from learning.methods import Method, check_labels

router = APIRouter(tags=["models"])


class Recipe(Strict):
    method: Method = "cfs-em"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


@router.post("/admin/retrain", status_code=202)
def retrain(collection: Current, recipe: Recipe | None = None) -> Job:
    """Train in the background. The new model becomes active unless it is clearly worse."""
    check_labels({each.name: each.count for each in queries.count_by(collection, "label")})
    return enqueue(collection.database, "retrain", **(recipe or Recipe()).model_dump())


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


@router.post("/admin/models/{model_id}/activate")
def activate(collection: Current, model_id: PathId) -> VersionDetail:
    """Search with this model from now on. Rolling back is activating an earlier one."""
    registry.activate(collection, model_id)
    return registry.get_version(collection, model_id)


@router.post("/admin/models/deactivate", status_code=204)
def deactivate(collection: Current) -> None:
    """Search by appearance alone, as before the first training."""
    registry.activate(collection, None)
