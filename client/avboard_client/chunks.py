"""Sends a large file in chunks, and goes on from what the server has after any interruption."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256

from rich.filesize import decimal

from avboard_client.errors import Failure, Unreachable
from avboard_client.packing import Content
from avboard_client.progress import Meter
from avboard_client.server import Json, Server

CHUNK_BYTES = 8 * 2**20
BLOCK_BYTES = 2**18
PASSING_FAULTS = ("bad_checksum", "cut_short", "misplaced_chunk", "upload_incomplete")
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 15
PATIENCE_SECONDS = 600


class Parcel:
    """A file to send, and the checksums by which the server knows it."""

    def __init__(self, file_name: str, content: Content) -> None:
        self.file_name, self.content, self.checksums = file_name, content, _checksums(content)
        self.fingerprint = sha256("".join(self.checksums).encode()).hexdigest()


def send_in_chunks(server: Server, begin: Callable[[Json], Json], parcel: Parcel) -> Json:
    """`begin` announces the file to the server, which says how much of it has arrived."""
    content, checksums = parcel.content, parcel.checksums
    file = {"file_name": parcel.file_name, "size": content.size, "fingerprint": parcel.fingerprint}
    with Meter("Uploading") as meter:
        upload = _persist(lambda _: begin(file), meter)
        if received := upload["received"]:
            print(
                f"Resuming: the server has {decimal(received)} of {decimal(content.size)}.", file=sys.stderr
            )
        reply = upload
        while "received" in reply:
            reply = _persist(partial(_next_step, server, reply, content, checksums, meter), meter)
        return reply


def _checksums(content: Content) -> list[str]:
    checksums = []
    with Meter("Computing checksums") as meter:
        for offset in range(0, content.size, CHUNK_BYTES):
            meter.show_bytes(offset, content.size)
            checksums.append(sha256(content.read(offset, CHUNK_BYTES)).hexdigest())
    return checksums


def _next_step(
    server: Server, upload: Json, content: Content, checksums: list[str], meter: Meter, is_retry: bool
) -> Json:
    """Sends the next chunk and gives the upload, or after the last one gives the submission or asset."""
    offset = (server.upload(upload["id"]) if is_retry else upload)["received"]
    if offset == content.size:
        meter.show_state("Submitting")
        return server.finish_upload(upload["id"])
    chunk, checksum = content.read(offset, CHUNK_BYTES), checksums[offset // CHUNK_BYTES]
    if sha256(chunk).hexdigest() != checksum:
        detail = f'"{upload["file_name"]}" changed during the upload. Send it again once it is complete.'
        raise Failure("file_changed", detail)

    def blocks() -> Iterator[bytes]:
        for start in range(0, len(chunk), BLOCK_BYTES):
            meter.show_bytes(offset + start, content.size)
            yield chunk[start : start + BLOCK_BYTES]

    return server.add_chunk(upload["id"], offset, checksum, len(chunk), blocks())


def _persist(request: Callable[[bool], Json], meter: Meter) -> Json:
    """`request` is told whether this is a retry."""
    pause, give_up_at = FIRST_PAUSE_SECONDS, None
    while True:
        try:
            return request(give_up_at is not None)
        except Failure as failure:
            if not isinstance(failure, Unreachable) and failure.code not in PASSING_FAULTS:
                raise
            give_up_at = give_up_at or time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() > give_up_at:
                remedy = "Unless `avb status` lists it, run the same command again to resume."
                raise Failure(failure.code, f"{failure} {remedy}") from None
        meter.show_state("Reconnecting")
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
