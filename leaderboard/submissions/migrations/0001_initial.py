import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("challenges", "0001_initial"),
        ("teams", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True)),
                ("queue", models.CharField(max_length=20)),
                ("started_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("seen_at", models.DateTimeField()),
                (
                    "sandbox_fault",
                    models.JSONField(help_text="Why it runs no bundles, as a stored Message.", null=True),
                ),
                (
                    "hindrance",
                    models.JSONField(help_text="Why it takes no work now, as a stored Message.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("split", models.CharField(blank=True, max_length=20)),
                (
                    "condition",
                    models.CharField(blank=True, help_text="In which video was missing.", max_length=20),
                ),
                (
                    "scores",
                    models.JSONField(
                        help_text="Where it is not ranked, and so has no aggregates.", null=True
                    ),
                ),
                ("failure", models.JSONField(help_text="The true cause, as a stored Message.", null=True)),
                (
                    "is_carried",
                    models.BooleanField(
                        default=False, help_text="Of an entry that an earlier version had scored."
                    ),
                ),
                (
                    "repeats_failure",
                    models.BooleanField(default=False, help_text="Its run had failed there too."),
                ),
                (
                    "versions",
                    models.JSONField(
                        default=dict, help_text="Of the libraries and judges that gave the scores."
                    ),
                ),
                ("upload_notices", models.JSONField(default=list)),
                ("result_notices", models.JSONField(default=list)),
                (
                    "scored_at",
                    models.DateTimeField(help_text="When it had all that it needs to rank.", null=True),
                ),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="evaluations",
                        to="challenges.board",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("outputs", models.FileField(blank=True, upload_to="")),
                ("log", models.TextField(blank=True)),
                ("seconds", models.FloatField(default=0)),
                (
                    "evaluation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, to="submissions.evaluation"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("description", models.TextField(blank=True)),
                ("links", models.JSONField(default=list)),
                ("training_data", models.TextField(blank=True)),
                (
                    "training_condition",
                    models.CharField(
                        choices=[
                            ("undeclared", "Not declared"),
                            ("constrained", "Only the challenge's data"),
                            ("open", "Other data or pretrained models too"),
                        ],
                        default="undeclared",
                        max_length=20,
                    ),
                ),
                (
                    "visibility",
                    models.CharField(
                        choices=[
                            ("public", "On the board, with my team's name"),
                            ("anonymous", "On the board, without my team's name"),
                            ("private", "Not on the board"),
                        ],
                        default="public",
                        max_length=20,
                    ),
                ),
                ("is_final", models.BooleanField(default=False, help_text="Chosen by its team.")),
                ("is_withdrawn", models.BooleanField(default=False)),
                ("disqualification", models.TextField(blank=True, help_text="The reason.")),
                (
                    "has_stood",
                    models.BooleanField(default=False, help_text="Where everyone could see it, before now."),
                ),
                ("file", models.FileField(db_index=True, upload_to="")),
                ("file_name", models.TextField()),
                ("file_size", models.PositiveBigIntegerField()),
                ("file_sha256", models.CharField(max_length=64)),
                ("declarations", models.JSONField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("outputs", "Outputs"), ("bundle", "Bundle"), ("weights", "Weights")],
                        default="outputs",
                        max_length=20,
                    ),
                ),
                ("architecture", models.CharField(blank=True, max_length=50)),
                ("architecture_sha256", models.CharField(blank=True, max_length=64)),
                ("is_trial", models.BooleanField(default=False)),
                ("profile", models.JSONField(null=True)),
                (
                    "lookahead_ms",
                    models.FloatField(help_text="The profile's longest. Null unless it streams.", null=True),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("scored", "Scored"),
                            ("rejected", "Rejected"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=20,
                    ),
                ),
                (
                    "fault",
                    models.CharField(
                        blank=True,
                        choices=[("service", "Service"), ("submission", "Submission")],
                        max_length=20,
                    ),
                ),
                (
                    "explanation",
                    models.JSONField(help_text="Why it has no score, as a stored Message.", null=True),
                ),
                ("spends_quota", models.BooleanField(default=True)),
                (
                    "is_granted",
                    models.BooleanField(default=False, help_text="Spends a grant, and not the usual quota."),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "round",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="submissions",
                        to="challenges.round",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="submissions",
                        to="teams.team",
                    ),
                ),
                (
                    "track",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="submissions",
                        to="challenges.track",
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        help_text="That it came from.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="submissions.submission",
                    ),
                ),
                (
                    "uploader",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="submissions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="evaluation",
            name="submission",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="evaluations",
                to="submissions.submission",
            ),
        ),
        migrations.CreateModel(
            name="Shard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stage", models.CharField(max_length=50)),
                ("start", models.PositiveIntegerField()),
                ("stop", models.PositiveIntegerField()),
                ("queue", models.CharField(max_length=20)),
                ("priority", models.PositiveIntegerField(help_text="The lowest goes first.")),
                (
                    "turn",
                    models.PositiveBigIntegerField(help_text="Within a priority, the lowest goes first."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("announced_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("started_at", models.DateTimeField(null=True)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("rows_done", models.PositiveIntegerField(default=0)),
                (
                    "error",
                    models.TextField(blank=True, help_text="Of the last attempt that failed on our side."),
                ),
                (
                    "tallies",
                    models.BinaryField(help_text="Per-utterance results, as an .npz file.", null=True),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="shards",
                        to="submissions.evaluation",
                    ),
                ),
            ],
            options={
                "ordering": ["priority", "turn", "id"],
                "indexes": [
                    models.Index(fields=["state", "queue", "priority", "turn", "id"], name="shards_by_state")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("evaluation", "stage", "start"), name="one_shard_per_run")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="evaluation",
            constraint=models.UniqueConstraint(
                fields=("submission", "board", "split", "condition"), name="one_evaluation_per_part"
            ),
        ),
    ]
