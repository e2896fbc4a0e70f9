from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the action and of who.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("used", models.IntegerField(default=0)),
                ("ends_at", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
