import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("challenges", "0001_initial"),
        ("submissions", "0001_initial"),
        ("teams", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="View",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("split", models.CharField(max_length=20)),
                (
                    "grouping",
                    models.TextField(
                        blank=True, help_text="Fields joined by commas. Empty for the whole split."
                    ),
                ),
                ("group", models.JSONField(help_text="The value of each of those fields.")),
                ("size", models.PositiveIntegerField()),
                ("is_withheld", models.BooleanField()),
                ("withholds_speaker_statistics", models.BooleanField()),
                (
                    "units",
                    models.PositiveIntegerField(help_text="Its speakers, or with no labels its utterances."),
                ),
                ("has_speakers", models.BooleanField()),
                ("withholds_intervals", models.BooleanField()),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="views",
                        to="challenges.board",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Aggregate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("division", models.CharField(max_length=50)),
                ("scores", models.JSONField()),
                ("intervals", models.JSONField(help_text="Of the metrics that rank.")),
                (
                    "unit_sums",
                    models.BinaryField(
                        help_text="The ranked metric's sum for each unit, to test against another's."
                    ),
                ),
                ("unavailable", models.JSONField()),
                (
                    "sort_value",
                    models.FloatField(
                        help_text="The ranked metric, signed so that lower is better.", null=True
                    ),
                ),
                (
                    "pool_value",
                    models.FloatField(
                        help_text="The ranked metric, where it depends on the others.", null=True
                    ),
                ),
                ("is_demoted", models.BooleanField(default=False)),
                ("submitted_at", models.DateTimeField()),
                (
                    "is_standing",
                    models.BooleanField(default=False, help_text="Of the entry that stands for its team."),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="aggregates",
                        to="submissions.evaluation",
                    ),
                ),
                (
                    "submission",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="aggregates",
                        to="submissions.submission",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="teams.team",
                    ),
                ),
                (
                    "view",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="aggregates",
                        to="boards.view",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("is_standing", True)),
                        fields=["view", "division", "sort_value", "submitted_at", "id"],
                        name="standings",
                    ),
                    models.Index(condition=models.Q(("team", None)), fields=["view"], name="baselines"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("view", "evaluation"), name="one_aggregate_per_view")
                ],
            },
        ),
    ]
