"""Blobs in S3 or a server that speaks its protocol, laid out as in the data folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from app.errors import Invalid
from app.settings import Settings
from app.store.blobs import Kind, blob_name


class BucketBlobs:
    def __init__(self, settings: Settings) -> None:
        self.url, endpoint = str(settings.s3_url), settings.s3_endpoint
        key, secret = settings.s3_access_key, settings.s3_secret_key
        # Without keys the library looks for an AWS role, which no other server would accept.
        if (key or secret or endpoint) and not (key and secret):
            raise Invalid("Set both LOOKALIKE_S3_ACCESS_KEY and LOOKALIKE_S3_SECRET_KEY.")
        given: dict[str, Any] = {
            "endpoint": endpoint and endpoint.rstrip("/"),
            "region": settings.s3_region,
            "access_key_id": key and key.get_secret_value(),
            "secret_access_key": secret and secret.get_secret_value(),
        }
        with self._explained():
            self._store = S3Store.from_url(
                self.url,
                client_options={"allow_http": str(endpoint).startswith("http:"), "timeout": "10m"},
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=20)},
                **{name: value for name, value in given.items() if value},
            )

    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        with self._explained():
            self._store.put(blob_name(kind, digest), data, use_multipart=False)

    def get(self, kind: Kind, digest: str) -> bytes:
        with self._explained():
            return bytes(self._store.get(blob_name(kind, digest)).bytes())

    def delete(self, kind: Kind, digest: str) -> None:
        with suppress(FileNotFoundError), self._explained():
            self._store.delete(blob_name(kind, digest))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Fail as a disk does. The library's own messages quote replies, which may name the key."""
        try:
            yield
        except FileNotFoundError as error:
            # Or a backup would take every blob for deleted, and leave it out.
            if "NoSuchBucket" in str(error):
                raise OSError(errno.EIO, f"The bucket of {self.url} does not exist") from None
            raise FileNotFoundError(errno.ENOENT, f"It is not in {self.url}") from None
        except (PermissionDeniedError, UnauthenticatedError):
            raise OSError(errno.EACCES, f"{self.url} refuses the S3 keys") from None
        except BaseError as error:
            cause = str(error).splitlines()[0].partition("<?xml")[0]
            raise OSError(errno.EIO, f"{self.url} cannot be used: {cause}") from None
