"""Blobs in S3 or a server that speaks its protocol, laid out as in the data folder."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from app.errors import Invalid
from app.settings import Settings
from app.store.blobs import BLOCK, DIGEST, Kind, blob_name

SILENCE_SECONDS = 5.0
# A server answers a put only once it has all of it, so the wait grows by this many bytes a step.
BYTES_PER_SILENCE = 128 << 10


class BucketBlobs:
    def __init__(self, settings: Settings) -> None:
        self.url, self._spool = str(settings.s3_url), settings.data_dir
        endpoint = settings.s3_endpoint and settings.s3_endpoint.rstrip("/")
        key, secret = settings.s3_access_key, settings.s3_secret_key
        # Without keys the library looks for an AWS role, which no other server would accept.
        if (key or secret or endpoint) and not (key and secret):
            raise Invalid("Set both LOOKALIKE_S3_ACCESS_KEY and LOOKALIKE_S3_SECRET_KEY.")
        given: dict[str, Any] = {
            "endpoint": endpoint,
            "aws_endpoint_url_s3": endpoint,  # or the variable of this name would win
            "region": settings.s3_region,
            "access_key_id": key and key.get_secret_value(),
            "secret_access_key": secret and secret.get_secret_value(),
            "disable_bulk_delete": True,  # not every provider has it
        }
        self._config: Any = {name: value for name, value in given.items() if value}
        self._silent_until = 0.0
        self._client = cache(self._connect)
        with self._explained():
            self._client(1)

    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        patience = 1 << (len(data) // BYTES_PER_SILENCE).bit_length()
        with self._explained():
            self._client(patience).put(blob_name(kind, digest), data, use_multipart=False)

    def get(self, kind: Kind, digest: str) -> bytes:
        with self._explained():
            return bytes(self._client(1).get(blob_name(kind, digest)).bytes())

    def open(self, kind: Kind, digest: str) -> IO[bytes]:
        with ExitStack() as stack, self._explained():
            file = stack.enter_context(SpooledTemporaryFile(BLOCK, dir=str(self._spool)))
            for block in self._client(1).get(blob_name(kind, digest)).stream(BLOCK):
                file.write(block)
            file.seek(0)
            stack.pop_all()
        return file

    def delete(self, kind: Kind, digest: str) -> None:
        with suppress(FileNotFoundError), self._explained():
            self._client(1).delete(blob_name(kind, digest))

    def digests(self, kind: Kind) -> Iterator[str]:
        with self._explained():
            for page in self._client(4).list(kind, chunk_size=1_000):
                names = (each["path"].rpartition("/")[2] for each in page)
                yield from filter(DIGEST.fullmatch, names)

    def _connect(self, patience: int) -> S3Store:
        silence = timedelta(seconds=SILENCE_SECONDS * patience)
        url = urlsplit(self.url)  # S3Store.from_url refuses `aws_endpoint_url_s3`
        return S3Store(
            url.netloc,
            prefix=unquote(url.path).strip("/") or None,
            config=self._config,
            client_options={
                "allow_http": self._config.get("endpoint", "").startswith("http:"),
                "read_timeout": silence,
                "timeout": "10m",
            },
            retry_config={"max_retries": 5, "retry_timeout": silence},
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Fail as a disk does. The library's own messages quote replies, which may name the key.

        While the server is silent one call at a time waits for it, so that threads stay free.
        """
        silent = OSError(errno.EIO, f"{self.url} cannot be used: the server does not answer")
        if time.monotonic() < self._silent_until:
            raise silent
        if self._silent_until:
            self._silent_until = time.monotonic() + SILENCE_SECONDS
        try:
            yield
            self._silent_until = 0
        except FileNotFoundError as error:
            self._silent_until = 0
            # Or a backup would take every blob for deleted, and leave it out.
            if "NoSuchBucket" in str(error):
                raise OSError(errno.EIO, f"The bucket of {self.url} does not exist") from None
            raise FileNotFoundError(errno.ENOENT, f"It is not in {self.url}") from None
        except (PermissionDeniedError, UnauthenticatedError):
            raise OSError(errno.EACCES, f"{self.url} refuses the S3 keys") from None
        except BaseError as error:
            if "TimedOut" in str(error) or "Timeout" in str(error):
                self._silent_until = time.monotonic() + SILENCE_SECONDS
                raise silent from None
            cause = str(error).splitlines()[0].partition("<?xml")[0]
            raise OSError(errno.EIO, f"{self.url} cannot be used: {cause}") from None
