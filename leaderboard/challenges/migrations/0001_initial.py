import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Asset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("test_set", "Test set"), ("architecture", "Architecture")], max_length=20
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("sha256", models.CharField(max_length=64)),
                ("split_sizes", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assets",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Challenge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("titles", models.JSONField(default=str)),
                ("descriptions", models.JSONField(default=str)),
                ("slug", models.SlugField(unique=True)),
                ("is_demo", models.BooleanField(default=False)),
                ("is_draft", models.BooleanField(default=False)),
                ("needs_approval", models.BooleanField(default=False)),
                ("max_team_size", models.PositiveIntegerField(null=True)),
                ("terms_sha256", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("organizers", models.ManyToManyField(related_name="organized", to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("values", models.JSONField()),
                (
                    "challenge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, to="challenges.challenge"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FrozenTestSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=200)),
                ("split_sizes", models.JSONField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("sha256", "name"), name="one_row_per_named_test_set")
                ],
            },
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("titles", models.JSONField(default=str)),
                ("slug", models.SlugField()),
                ("opens", models.DateTimeField(null=True)),
                ("closes", models.DateTimeField(null=True)),
                ("submissions_per_day", models.PositiveIntegerField()),
                ("submissions_per_round", models.PositiveIntegerField(null=True)),
                ("compute_minutes", models.PositiveIntegerField(null=True)),
                ("final_entries", models.PositiveIntegerField()),
                ("blind", models.BooleanField()),
                ("revealed", models.BooleanField()),
                ("slow_judges_for_best_only", models.BooleanField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rounds",
                        to="challenges.challenge",
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("opens"), nulls_first=True)],
            },
        ),
        migrations.CreateModel(
            name="Track",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("titles", models.JSONField(default=str)),
                ("descriptions", models.JSONField(default=str)),
                ("slug", models.SlugField()),
                ("position", models.PositiveIntegerField()),
                ("protocol_name", models.CharField(max_length=50)),
                ("inputs", models.JSONField()),
                ("groups", models.JSONField()),
                ("bins", models.JSONField()),
                ("min_group_size", models.PositiveIntegerField()),
                ("references_obtainable", models.BooleanField()),
                ("references_visible", models.BooleanField()),
                ("shows_reported", models.BooleanField()),
                ("shares_inputs", models.BooleanField()),
                ("keep_files_days", models.PositiveIntegerField(null=True)),
                ("takes_outputs", models.BooleanField()),
                ("takes_bundles", models.BooleanField()),
                (
                    "stored_rules",
                    models.JSONField(
                        help_text="Kept when it stops taking bundles, for those under way.", null=True
                    ),
                ),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tracks",
                        to="challenges.challenge",
                    ),
                ),
                (
                    "test_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="challenges.frozentestset",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Board",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("protocol_version", models.PositiveIntegerField()),
                ("stored_plan", models.JSONField()),
                ("version", models.PositiveIntegerField(default=1)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("current", "Current"),
                            ("building", "Building"),
                            ("superseded", "Superseded"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="current",
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "test_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="challenges.frozentestset",
                    ),
                ),
                (
                    "round",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="boards",
                        to="challenges.round",
                    ),
                ),
                (
                    "track",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="boards",
                        to="challenges.track",
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("round__opens"), nulls_first=True), "version"],
            },
        ),
        migrations.CreateModel(
            name="Page",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("titles", models.JSONField(default=str)),
                ("slug", models.SlugField()),
                ("position", models.PositiveIntegerField()),
                ("texts", models.JSONField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pages",
                        to="challenges.challenge",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
                "constraints": [
                    models.UniqueConstraint(fields=("challenge", "slug"), name="one_page_per_slug")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="round",
            constraint=models.UniqueConstraint(fields=("challenge", "slug"), name="one_round_per_slug"),
        ),
        migrations.AddConstraint(
            model_name="track",
            constraint=models.UniqueConstraint(fields=("challenge", "slug"), name="one_track_per_slug"),
        ),
        migrations.AddConstraint(
            model_name="board",
            constraint=models.UniqueConstraint(
                fields=("track", "round", "version"), name="one_board_per_version"
            ),
        ),
    ]
