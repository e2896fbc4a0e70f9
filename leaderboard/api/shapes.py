"""The shapes of the API's requests and replies. They describe and copy fields, and decide nothing."""

from typing import Any

from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema_field
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DateTimeField,
    DictField,
    FloatField,
    IntegerField,
    JSONField,
    ListField,
    Serializer,
    URLField,
)

from leaderboard.boards.standings import PAGE_SIZE
from leaderboard.submissions.models import Fault, Kind, Status, TrainingCondition, Visibility

LARGEST_PAGE = 1000


class Shape(Serializer[Any]):
    pass


class Translated(CharField):
    def to_representation(self, value: str) -> str:
        return gettext(value) if value else ""


@extend_schema_field({"type": "object", "additionalProperties": {"type": "number", "nullable": True}})
class ScoresField(JSONField):
    """A number, or null, for each metric's key."""


class Error(Shape):
    code = CharField(help_text="Stable, for programs.")
    detail = CharField(help_text="The cause and the remedy, for people.")


class Account(Shape):
    username = CharField()


class Description(Shape):
    name = CharField(
        required=False, allow_blank=True, help_text="Shown on the board. By default, the file's."
    )
    description = CharField(required=False, allow_blank=True)
    links = ListField(
        child=CharField(), required=False, help_text="In a form, one field with spaces between them."
    )
    training_data = CharField(required=False, allow_blank=True)
    training_condition = CharField(
        required=False, allow_blank=True, help_text=", ".join(TrainingCondition.values)
    )
    visibility = CharField(required=False, allow_blank=True, help_text=", ".join(Visibility.values))


class Changes(Description):
    final = BooleanField(required=False, help_text="Whether your team chooses it as a final entry.")


class ApplyQuery(Shape):
    rescore = BooleanField(default=False, help_text="Score entries again where references or judges change.")


class InputsQuery(Shape):
    round = CharField(default="", help_text="By default, the latest that has opened.")
    media = BooleanField(default=True, help_text="With false, only the ids and the sample submission.")


class Acceptance(Shape):
    terms_sha256 = CharField(default="", allow_blank=True, help_text="Of the terms that you have read.")
    note = CharField(default="", allow_blank=True, help_text="For the organizers, such as your affiliation.")


class Registration(Shape):
    terms = CharField(help_text="In Markdown.")
    terms_sha256 = CharField()
    state = ChoiceField(["admitted", "not_registered", "awaiting_approval", "declined"])
    message = CharField()
    team = CharField(allow_null=True)


class Metric(Shape):
    key = CharField()
    title = Translated(source="label")
    description = Translated()
    better = ChoiceField(["lower", "higher"], allow_null=True)
    decimals = IntegerField()
    is_p_value = BooleanField()
    self_reported = BooleanField()
    judge = CharField(allow_null=True, help_text="The model that gives it, and a hash of its weights.")


class Declaration(Shape):
    key = CharField()
    help = Translated()
    choices = ListField(child=JSONField())
    default = JSONField(allow_null=True)


class TestSet(Shape):
    name = CharField()
    sha256 = CharField()
    split_sizes = DictField(child=IntegerField())


class Runtime(Shape):
    name = CharField()
    python = CharField()
    machine = CharField()
    glibc = CharField()
    packages = DictField(child=CharField())


class BundleRules(Shape):
    inputs = ListField(child=CharField())
    runtimes = ListField(child=CharField())
    architectures = DictField(child=CharField(), help_text="The SHA-256 of each, by name.")
    lookahead_ms = FloatField(allow_null=True)
    missing_video = BooleanField()
    trials_per_day = IntegerField()
    load_seconds = IntegerField(source="limits.load_seconds")
    utterance_seconds = IntegerField(source="limits.utterance_seconds")
    run_minutes = IntegerField(source="limits.run_minutes")
    memory_mb = IntegerField(source="limits.memory_mb")


class Track(Shape):
    slug = CharField()
    title = CharField()
    protocol = CharField(source="protocol_name")
    test_set = TestSet(help_text="A round may use another; a board names its own.")
    takes_audio = BooleanField(source="protocol.takes_audio")
    takes_outputs = BooleanField()
    takes_bundles = BooleanField()
    bundles = BundleRules(source="open_rules", allow_null=True)
    inputs = ListField(child=CharField())
    groups = ListField(child=CharField())
    references_obtainable = BooleanField()
    declarations = Declaration(source="protocol.declarations", many=True)


class Round(Shape):
    slug = CharField()
    title = CharField()
    state = ChoiceField(["upcoming", "open", "closed"])
    opens = DateTimeField(allow_null=True)
    closes = DateTimeField(allow_null=True)
    submissions_per_day = IntegerField()
    submissions_per_round = IntegerField(allow_null=True)
    compute_minutes = IntegerField(allow_null=True)
    final_entries = IntegerField()
    blind = BooleanField()
    revealed = BooleanField()


class Challenge(Shape):
    slug = CharField()
    title = CharField()
    description = CharField()
    is_demo = BooleanField()
    is_draft = BooleanField()
    needs_approval = BooleanField()
    tracks = Track(many=True)
    rounds = Round(many=True)


class Paging(Shape):
    page = IntegerField(min_value=1, default=1)
    page_size = IntegerField(min_value=1, max_value=LARGEST_PAGE, default=PAGE_SIZE)


class ViewQuery(Shape):
    round = CharField(required=False, help_text="A round's slug. By default, the latest that has opened.")
    split = CharField(required=False, help_text="`public` (the default) or `private`.")
    version = IntegerField(required=False, help_text="Of a board that a re-score has replaced.")
    division = CharField(required=False, help_text="One of the reply's `divisions`. By default, the first.")
    sort = CharField(
        required=False, help_text="A metric's key, `name` or `submitted`. With `-` in front, falling."
    )
    entry_kind = CharField(required=False, help_text="`outputs` or `run`.")
    training = CharField(
        required=False, help_text="A training condition, such as `constrained` or `zero-shot`."
    )
    streaming = CharField(
        required=False, help_text="The most look-ahead, in ms: 0, 40, 120, 200, 500 or 1000."
    )


class BoardQuery(ViewQuery, Paging):
    pass


class Standing(Shape):
    id = IntegerField(source="submission_id")
    rank = IntegerField(help_text="Ties share a rank: 1, 1, 3.")
    name = CharField()
    team = CharField()
    metrics = ScoresField(source="scores")
    intervals = JSONField(
        help_text="95%, for each metric that ranks. They overlap far more than a paired test's."
    )
    tied_with_leader = BooleanField(
        source="is_tied", help_text="The sign-flip test cannot tell it from the first."
    )
    declarations = JSONField()
    kind = ChoiceField(Kind.values, help_text="All but `outputs` were run by the service.")
    profile = JSONField(allow_null=True, help_text="As `avboard profile --json` gives it.")
    submitted_at = DateTimeField()
    demoted = BooleanField(source="is_demoted", help_text="Listed below the others, whatever its score.")


class Baseline(Shape):
    id = IntegerField()
    name = Translated()
    metrics = ScoresField()


class ReportedTable(Shape):
    title = Translated()
    citation = CharField()
    note = Translated()
    rows = JSONField(help_text="Each is a name and its printed values.")


class Board(Shape):
    count = IntegerField()
    next = URLField(allow_null=True)
    previous = URLField(allow_null=True)
    round = CharField()
    version = IntegerField()
    split = CharField()
    group = DictField(child=CharField())
    division = CharField()
    divisions = ListField(child=CharField())
    test_set = TestSet()
    is_demo = BooleanField()
    references_obtainable = BooleanField(help_text="If true, the scores rest on trust.")
    columns = Metric(many=True, help_text="The metrics that the board's page shows. The first one ranks.")
    no_statistics = CharField(help_text="Why there are no intervals or marks, or empty.")
    reported = ReportedTable(many=True, help_text="From papers: reported, not verified, and never ranked.")
    demotion_note = Translated(help_text="Why a row is `demoted`.")
    baseline = Baseline(allow_null=True, help_text="What doing nothing scores. It has no rank.")
    results = Standing(many=True, help_text="Each team's best entry.")


class Receipt(Shape):
    id = IntegerField()
    status = ChoiceField(Status.choices)
    url = URLField(help_text="The submission's page.")


class Submission(Receipt, Description):
    final = BooleanField()
    withdrawn = BooleanField()
    disqualification = CharField(help_text="The reason, or empty.")
    challenge = CharField()
    track = CharField()
    round = CharField()
    team = CharField()
    declarations = JSONField()
    kind = ChoiceField(Kind.values)
    is_trial = BooleanField(help_text="Then `metrics` are of the sample split.")
    created_at = DateTimeField()
    ranked_metric = Metric()
    metrics = ScoresField(help_text="Of the public split. Empty until it is scored.")
    pending = ListField(child=CharField(), help_text="The metrics that are still to come.")
    message = CharField(allow_blank=True, help_text="Why it has no score.")
    fault = ChoiceField(Fault.values, allow_null=True, help_text="Whose fault it is that it has no score.")


class Progress(Shape):
    label = CharField()  # type: ignore[assignment]
    done = IntegerField()
    total = IntegerField()
    seconds_left = IntegerField(allow_null=True)


class Provenance(Shape):
    judges = DictField(child=CharField())
    file_sha256 = CharField()
    test_set = TestSet()
    protocol = CharField()
    protocol_version = IntegerField()
    versions = DictField(child=CharField())


class Figure(Shape):
    key = CharField()
    label = CharField()  # type: ignore[assignment]
    value = CharField()
    remark = CharField()


class Condition(Shape):
    condition = CharField()
    title = CharField()
    metrics = ScoresField(help_text="Empty while it is to come, and if its run failed.")


class SubmissionDetail(Submission):
    rank = IntegerField(allow_null=True, help_text="Null unless this is the team's best entry.")
    columns = Metric(many=True, help_text="Describes the keys of `metrics`.")
    intervals = JSONField(help_text="95%, for each metric that ranks.")
    groups = JSONField(help_text="Public scores by grouping and group, without the withheld groups.")
    private_metrics = ScoresField(allow_null=True, help_text="Null while the private split is hidden.")
    notices = ListField(child=CharField())
    unavailable = DictField(child=CharField(), help_text="The reason, for each metric that has no value.")
    progress = Progress(allow_null=True, help_text="Of the stage in hand, in utterances.")
    queue_place = IntegerField(allow_null=True, help_text="1 is next. Null unless it waits for a worker.")
    provenance = Provenance()
    profile = JSONField(allow_null=True, help_text="As `avboard profile --json` gives it.")
    figures = Figure(many=True, help_text="The profile, ready to print.")
    missing_video = Condition(many=True)
    log = CharField(help_text="What a bundle printed. Of hidden data, only for organizers.")


class SubmissionList(Shape):
    count = IntegerField()
    next = URLField(allow_null=True)
    previous = URLField(allow_null=True)
    results = Submission(many=True)
