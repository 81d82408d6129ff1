from fastapi import Response

from app.api.parameters import Current, Items, Strict
from app.api.routes.images import Names
from app.api.routes.models import deactivate
from app.api.routing import Router
from app.labels.names import is_untaught, list_names, set_names
from app.store.jobs import Job, enqueue

router = Router(tags=["labels"])


class Naming(Strict):
    names: Names = None
    """Classes to teach by their names."""
    remove: Names = None
    """Classes to teach by their labels alone from now on."""


@router.get("/labels/names")
def named_classes(collection: Current) -> Items[str]:
    """The classes that are taught by name."""
    return Items(list_names(collection))


@router.post("/admin/names", status_code=202, response_model=Job)
def teach_by_name(collection: Current, body: Naming) -> Job | Response:
    """Train a model from class names, with no labelling. Needs the semantic features.

    Once nothing is left to learn from, the model is deactivated, with the answer of that call.
    """
    set_names(collection, body.names or (), body.remove or ())
    if is_untaught(collection):
        return deactivate(collection)
    return enqueue(collection.database, "retrain", method="cfs-em", seed=0)
