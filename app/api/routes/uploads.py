from collections.abc import Sequence
from typing import Annotated

from fastapi import File, Form, Request, UploadFile
from pydantic import TypeAdapter
from pydantic_core import from_json

from app.api.parameters import Current, only
from app.api.routes.images import Names
from app.api.routing import Router
from app.errors import Invalid, TooLarge
from app.ingest import upload as uploads
from app.ingest.upload import Upload
from app.store.metadata import Metadata, attributes_of, check_metadata
from app.store.text import MAX_LABELS

router = Router(tags=["images"])
Texts = Annotated[tuple[str, ...], Form(description="Once for all files, or once for each")]
ONCE = ("label_folders", "folders")
MAX_VALUES = 50_000  # of metadata in one upload, which are indexed under the write lock
LABEL_LIST: TypeAdapter[list[str] | None] = TypeAdapter(Names)


@router.post(
    "/images",
    dependencies=[only(form=("files", "label", "labels", "key", "metadata", *ONCE), once=ONCE)],
)
async def upload(
    request: Request,
    collection: Current,
    files: Annotated[list[UploadFile], File()],
    label: Texts = (),
    labels: Annotated[tuple[str, ...], Form(description="As `label`, but a JSON list")] = (),
    key: Texts = (),
    metadata: Texts = (),
    label_folders: Annotated[bool, Form(description="Label by the folders in the names")] = False,
    folders: Annotated[str, Form(description="A JSON list of all the upload's folders")] = "",
) -> uploads.FolderUpload:
    """Add pictures, or update those whose `key` is known. The items are in the order of the files.

    In a batch, a file that is no picture fails alone. Sent by itself, it gets a 422.
    """
    if label and labels:
        raise Invalid("Give `label` or `labels`, not both.")
    names = (
        map(_label_list, _each(files, "labels", labels))
        if labels
        else ([text] if text else None for text in _each(files, "label", label))
    )
    fields = names, _each(files, "key", key), map(_json, _each(files, "metadata", metadata))
    given, values = [], 0
    for file, its_labels, its_key, its_metadata in zip(files, *fields, strict=True):
        # Counted as they come, since this is the event loop.
        if (values := values + len(attributes_of(its_metadata))) > MAX_VALUES:
            raise TooLarge(f"The metadata has over {MAX_VALUES} values in all: send it in parts.")
        name, size = file.filename or "", file.size or 0
        given.append(Upload(name, size, file.file.read, its_labels, its_key, its_metadata))
    answer: uploads.FolderUpload
    run = request.app.state.uploads.run
    if label_folders:
        answer = await run(
            uploads.upload_folders, collection, given, _parsed(folders or "[]", "`folders`")
        )
    else:
        answer = uploads.FolderUpload(items=await run(uploads.upload, collection, given))
    if len(answer.items) == 1 and (receipt := answer.items[0]).error:
        raise Invalid(f"{receipt.name}: {receipt.error}")
    return answer


def _each(files: Sequence[object], name: str, values: Sequence[str]) -> Sequence[str | None]:
    if len(values) not in (0, 1, len(files)):
        raise Invalid(
            f"{len(files)} files came with {len(values)} `{name}` fields: send one, or one each."
        )
    return values if len(values) > 1 else [values[0] if values else None] * len(files)


def _json(text: str | None) -> Metadata | None:
    return check_metadata(_parsed(text, "Metadata")) if text else None


def _parsed(text: str, what: str) -> object:
    try:
        return from_json(text)
    except ValueError as error:
        raise Invalid(f"{what} is not JSON: {error}.") from None


def _label_list(text: str | None) -> list[str] | None:
    try:
        return LABEL_LIST.validate_json(text) if text else None
    except ValueError:
        raise Invalid(
            f'`labels` is a JSON list of up to {MAX_LABELS} names, such as ["cat"].'
        ) from None
