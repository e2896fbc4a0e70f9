"""The shapes of the requests and replies in `uploads.py`."""

from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DictField,
    FileField,
    IntegerField,
    ListField,
    RegexField,
    UUIDField,
)

from leaderboard.api.shapes import Description, Shape
from leaderboard.challenges.models import AssetKind
from leaderboard.uploads.models import CHUNK_BYTES

SHA256 = r"^[0-9a-f]{64}$"


class FileToCheck(Shape):
    file = FileField()
    declarations = CharField(required=False, help_text='A JSON object, such as `{"steps": 3}`.')


class EntryFields(Description):
    architecture = CharField(default="", allow_blank=True, help_text="For a file that holds only weights.")
    trial = BooleanField(default=False, help_text="Runs a bundle on the sample split only, for no quota.")


class FileToSubmit(FileToCheck, EntryFields):
    pass


class CheckQuery(Shape):
    name = CharField(default="upload", help_text="What messages call the listed folder or archive.")


class Verdict(Shape):
    notices = ListField(child=CharField())


class FileToSend(Shape):
    file_name = CharField(max_length=255)
    size = IntegerField(min_value=0, help_text="In bytes.")
    fingerprint = RegexField(
        SHA256,
        help_text=f"Cut the file into chunks of {CHUNK_BYTES} bytes, join their SHA-256 checksums in "
        "lower-case hex, and take the SHA-256 of that text.",
    )


class NewUpload(FileToSend, EntryFields):
    declarations = DictField(default=dict)


class AssetFields(Shape):
    name = CharField(
        default="", allow_blank=True, help_text="What pages call it. By default, the file's name."
    )
    kind = ChoiceField(AssetKind.values, default=AssetKind.TEST_SET.value)


class AssetFile(AssetFields):
    file = FileField(help_text="A zip or tar. For a test set with no media, the manifest alone will do.")


class NewAssetUpload(FileToSend, AssetFields):
    pass


class Asset(AssetFields):
    sha256 = CharField()
    split_sizes = DictField(child=IntegerField())
    url = CharField(source="get_absolute_url")


class ChunkQuery(Shape):
    offset = IntegerField(min_value=0)
    sha256 = RegexField(SHA256, help_text="Of the chunk, in lower-case hex.")


class UploadState(Shape):
    id = UUIDField()
    file_name = CharField()
    size = IntegerField()
    received = IntegerField(help_text="The bytes that are safely stored, and so the next chunk's offset.")
    submission = IntegerField(
        source="submission_id", allow_null=True, help_text="Null until it is submitted."
    )
