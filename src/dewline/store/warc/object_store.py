"""WARC files in S3-compatible storage. Credentials come from the usual AWS_* variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from dewline.errors import DewlineError
from dewline.model.settings import ColdStorage

if TYPE_CHECKING:
    from obstore.store import S3Config, S3Store

_CREDENTIAL_VARIABLES = frozenset(
    {
        "AWS_ACCESS_KEY_ID",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_METADATA_ENDPOINT",
    }
)


class ColdStorageError(DewlineError):
    """The object store is unavailable, which does not imply that any object is lost."""


class ObjectStore:
    """Objects are identified by URL, `s3://bucket/key`.

    An object that is missing from an existing bucket raises FileNotFoundError.
    """

    def __init__(self, settings: ColdStorage) -> None:
        self._endpoint = settings.endpoint
        self._buckets: dict[str, S3Store] = {}

    def upload(self, path: Path, object_url: str) -> None:
        with self._open_object(object_url) as (bucket, key):
            bucket.put(key, path)
            if bucket.head(key)["size"] != path.stat().st_size:
                raise ColdStorageError(f"{object_url} was stored with the wrong size")

    def download(self, object_url: str, file: BinaryIO) -> None:
        with self._open_object(object_url) as (bucket, key):
            file.writelines(bucket.get(key))

    def read(self, object_url: str, offset: int, length: int) -> bytes:
        with self._open_object(object_url) as (bucket, key):
            return bytes(bucket.get_range(key, start=offset, length=length))

    def get_size(self, object_url: str) -> int:
        with self._open_object(object_url) as (bucket, key):
            return bucket.head(key)["size"]

    def check_bucket(self, prefix: str) -> None:
        """Raise ColdStorageError unless the bucket exists and can be listed."""
        with self._open_object(prefix) as (bucket, key):
            bucket.list_with_delimiter(key)

    def delete(self, object_url: str) -> None:
        with self._open_object(object_url) as (bucket, key):
            bucket.delete(key)

    @contextmanager
    def _open_object(self, object_url: str) -> Iterator[tuple[S3Store, str]]:
        try:
            from obstore.exceptions import BaseError
        except ImportError:
            raise ColdStorageError(
                "Cold storage needs an extra: pip install 'dewline[cold]'"
            ) from None
        if not object_url.startswith("s3://"):
            raise ColdStorageError("cold_storage.url must be written like s3://bucket/prefix")
        name, _, key = object_url.removeprefix("s3://").partition("/")
        try:
            bucket = self._get_bucket(name)
            try:
                yield bucket, key
            except FileNotFoundError:
                # S3 answers 404 for a missing bucket too, as does a server that is not S3 at all.
                # Only a successful listing shows that the object itself is missing.
                try:
                    bucket.list_with_delimiter(key)
                except FileNotFoundError:
                    raise ValueError(f"the bucket {name!r} does not exist") from None
                raise
        except (BaseError, PermissionError, ValueError) as error:
            error_message = str(error).partition("\n")[0][:300]
            if not _CREDENTIAL_VARIABLES & os.environ.keys():
                error_message += " (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set)"
            raise ColdStorageError(f"{object_url} cannot be reached: {error_message}") from None

    def _get_bucket(self, name: str) -> S3Store:
        from obstore.store import S3Store

        if name not in self._buckets:
            # Without credentials, obstore would query the cloud metadata service.
            config: S3Config = (
                {} if _CREDENTIAL_VARIABLES & os.environ.keys() else {"skip_signature": True}
            )
            if self._endpoint:
                config["endpoint"] = self._endpoint
            self._buckets[name] = S3Store(
                name,
                config=config,
                client_options={"allow_http": True, "timeout": timedelta(minutes=30)},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(minutes=1)},
            )
        return self._buckets[name]
