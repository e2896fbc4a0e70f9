"""Files in an S3-compatible bucket. boto3 reads its address and keys from the AWS_ variables."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files import File
from django.utils.translation import gettext_noop
from storages.backends.s3 import S3Storage

from leaderboard.refusals import Unavailable

PARTS_IN_FLIGHT = 3

logger = logging.getLogger(__name__)


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        logger.warning("The bucket failed: %s", error)
        template = gettext_noop("The server cannot reach its file storage. Try again in a few minutes.")
        raise Unavailable("no_storage", template) from error


class _Download(File[bytes]):
    """boto3 retries a request, but not the reading of its reply."""

    @_answering()
    def read(self, *size: int) -> bytes:
        return super().read(*size)


class BucketStorage(S3Storage):  # type: ignore[misc]
    def __init__(self) -> None:
        bucket, _, prefix = settings.BUCKET.removeprefix("s3://").strip("/").partition("/")
        transfers = TransferConfig(max_concurrency=PARTS_IN_FLIGHT)
        transfers.max_in_memory_upload_chunks = PARTS_IN_FLIGHT
        super().__init__(
            bucket_name=bucket,
            location=prefix,
            transfer_config=transfers,
            client_config=Config(
                connect_timeout=5,
                retries={"mode": "standard", "total_max_attempts": 3},
                max_pool_connections=50,
            ),
        )
        self._forget_connection()
        # Or the web server's processes would share a socket, and read one another's replies.
        os.register_at_fork(after_in_child=self._forget_connection)

    def _forget_connection(self) -> None:
        self.connecting, self.shared = Lock(), None

    @property
    def connection(self) -> Any:
        """One for all threads. django-storages makes one for each, at 18 MB."""
        with self.connecting:
            self.shared = self.shared or self._create_session().resource("s3", config=self.client_config)
        return self.shared

    @property
    def bucket(self) -> Any:
        """A new one each time: boto3's resources are for one thread, and one process."""
        return self.connection.Bucket(self.bucket_name)

    @_answering()
    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        """A stream. django-storages would first read the whole object into memory."""
        try:
            reply = self.connection.meta.client.get_object(
                Bucket=self.bucket_name, Key=self._normalize_name(name)
            )
        except ClientError as error:
            if error.response["Error"]["Code"] == "NoSuchKey":
                raise FileNotFoundError(f"The bucket has no {name}") from None
            raise
        (file := _Download(reply["Body"], name)).size = reply["ContentLength"]
        return file

    @_answering()
    def _save(self, name: str, content: File[bytes]) -> Any:
        """A file on disk is sent from there. From a stream, each part in flight is held in memory."""
        if not (isinstance(path := getattr(content.file, "name", None), str) and Path(path).is_absolute()):
            return super()._save(name, content)
        content.flush()
        key = self._normalize_name(name)
        self.connection.meta.client.upload_file(path, self.bucket_name, key, Config=self.transfer_config)
        return name

    exists = _answering()(S3Storage.exists)
    delete = _answering()(S3Storage.delete)

    @_answering()
    def names_under(self, folder: str) -> list[str]:
        prefix = self._normalize_name(f"{folder}/")
        keys = (found.key.removeprefix(prefix) for found in self.bucket.objects.filter(Prefix=prefix))
        return [f"{folder}/{key}" for key in keys if key and not key.endswith("/")]

    def get_object_parameters(self, name: str) -> dict[str, str]:
        """Guessed from the name, a .gz file would be marked as compressed for transport."""
        return {"ContentType": self.default_content_type}
