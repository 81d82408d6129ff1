from dataclasses import dataclass
from typing import Annotated

from fastapi import File, Request, UploadFile

from app.api.parameters import Current, only
from app.api.routing import Router
from app.errors import Invalid, TooLarge
from app.models.classify import Classification, Classifier, NewPicture

router = Router(tags=["models"])


@dataclass
class Classifications:
    model: int
    items: list[Classification]


@router.post("/classify", dependencies=[only(form=["files"])])
async def classify(
    request: Request, collection: Current, files: Annotated[list[UploadFile], File()]
) -> Classifications:
    """Guess the classes of pictures without adding them. A file that is no picture fails alone."""
    if len(files) > (limit := collection.settings.max_batch):
        raise TooLarge(f"The request has {len(files)} files; the limit is {limit}.")

    def run() -> Classifications:
        classifier = Classifier(collection)
        pictures = [NewPicture(file.filename or "", file.file.read) for file in files]
        return Classifications(classifier.model_id, list(classifier.classify(pictures)))

    answer: Classifications = await request.app.state.uploads.run(run)
    if len(files) == 1 and (only_one := answer.items[0]).error:
        raise Invalid(f"{only_one.name}: {only_one.error}")
    return answer
