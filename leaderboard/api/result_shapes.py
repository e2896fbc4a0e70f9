"""The shapes of the requests and replies in `results.py`."""

from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    FloatField,
    IntegerField,
    JSONField,
    ListField,
)

from leaderboard.api.shapes import Shape, ViewQuery

LARGEST_ID = 2**62


class CompareQuery(Shape):
    a = IntegerField(min_value=1, max_value=LARGEST_ID)
    b = IntegerField(min_value=1, max_value=LARGEST_ID)
    metric = CharField(required=False, help_text="By default, the one that ranks.")
    split = CharField(required=False)
    version = CharField(required=False, help_text="Of a board that a re-score has replaced.")


class ExportQuery(ViewQuery):
    entry = CharField(
        required=False, help_text="Ids with commas between, of the board's rows or your team's entries."
    )
    column = CharField(required=False, help_text="Metrics' keys, with commas between.")


class SignFlip(Shape):
    p = FloatField()
    exact = BooleanField()


class PairedT(Shape):
    t = FloatField()
    df = IntegerField()
    p = FloatField()


class Comparison(Shape):
    metric = CharField()
    decimals = IntegerField(help_text="How many the metric is shown with.")
    names = ListField(child=CharField(), help_text="Of A and B.")
    a = FloatField()
    b = FloatField()
    difference = FloatField()
    relative_percent = FloatField(allow_null=True, help_text="Of B, for an error rate.")
    interval = ListField(
        child=FloatField(), allow_null=True, help_text="95%. If it is null, the verdict says why."
    )
    sign_flip = SignFlip(allow_null=True)
    paired_t = PairedT(allow_null=True)
    unit = ChoiceField(["speaker", "utterance"])
    units = IntegerField()
    verdict = CharField()
    groups = JSONField(
        help_text="By grouping and group: a, b, difference, and its contribution to the whole."
    )
