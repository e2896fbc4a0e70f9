"""What an upload may weigh, and a bundle may use. Operators change each with an environment variable."""

import os
from dataclasses import dataclass, fields

from evaluator.messages import Refusal, gettext_noop, quote

MEGABYTE = 2**20


@dataclass(frozen=True)
class Limits:
    transcript_mb: int = 64
    transcript_rows: int = 2_000_000
    utterance_characters: int = 100_000
    archive_files: int = 200_000
    audio_mb: int = 10 * 1024
    bundle_mb: int = 10 * 1024
    unpacked_mb: int = 40 * 1024
    load_seconds: int = 300
    utterance_seconds: int = 120
    run_minutes: int = 24 * 60
    memory_mb: int = 8 * 1024
    tmp_mb: int = 1024

    @classmethod
    def from_environment(cls) -> "Limits":
        chosen = {}
        for field in fields(cls):
            variable = f"AVBOARD_MAX_{field.name.upper()}"
            value = os.environ.get(variable) or str(field.default)
            if not value.isdecimal() or int(value) < 1:
                raise Refusal(
                    "bad_setting",
                    gettext_noop("%(variable)s must be a whole number above 0, not %(value)s."),
                    variable=variable,
                    value=quote(value),
                )
            chosen[field.name] = int(value)
        return cls(**chosen)

    def upload_bytes(self, takes_audio: bool) -> int:
        return (self.audio_mb if takes_audio else self.transcript_mb) * MEGABYTE

    def too_large(self, takes_audio: bool) -> Refusal:
        if takes_audio:
            template = gettext_noop(
                "The upload is over the limit of %(megabytes)s MB. Send your outputs as mono 16-bit FLAC."
            )
            return Refusal("too_large", template, megabytes=self.audio_mb)
        template = gettext_noop(
            "The upload is over the limit of %(megabytes)s MB for transcripts, which also holds once it "
            "is unpacked. Send only ids and hypotheses, without audio, timings or scores."
        )
        return Refusal("too_large", template, megabytes=self.transcript_mb)

    def check_upload(self, size: int, takes_audio: bool) -> None:
        if size > self.upload_bytes(takes_audio):
            raise self.too_large(takes_audio)

    def bundle_too_large(self) -> Refusal:
        template = gettext_noop(
            "The upload is over the limit of %(megabytes)s MB. Leave out optimizer states and training data."
        )
        return Refusal("too_large", template, megabytes=self.bundle_mb)

    def check_bundle_size(self, size: int) -> None:
        if size > self.bundle_mb * MEGABYTE:
            raise self.bundle_too_large()

    def check_transcript_size(self, size: int) -> None:
        self.check_upload(size, takes_audio=False)

    def check_unpacked_size(self, size: int) -> None:
        if size > self.unpacked_mb * MEGABYTE:
            template = gettext_noop(
                "Unpacked, the upload is over the limit of %(megabytes)s MB. Send only what is needed."
            )
            raise Refusal("too_large", template, megabytes=self.unpacked_mb)

    def check_row_count(self, count: int) -> None:
        if count > self.transcript_rows:
            raise Refusal(
                "too_many_rows",
                gettext_noop(
                    "The upload is over the limit of %(limit)s lines or records in a file. "
                    "Send one for each utterance of the test set."
                ),
                limit=self.transcript_rows,
            )

    def check_file_count(self, count: int) -> None:
        if count > self.archive_files:
            raise Refusal(
                "too_many_files",
                gettext_noop(
                    "The upload holds more than the limit of %(limit)s files. "
                    "Leave out all but your outputs, and put transcripts in one file."
                ),
                limit=self.archive_files,
            )
