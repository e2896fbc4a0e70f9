"""The report of `avboard score --report`: one HTML file, drawn by the service's templates with no service."""

from base64 import b64encode

import django
from django.conf import settings
from django.template import Context, Engine

from evaluator import pictures
from evaluator.charts import draw
from evaluator.report import Report
from leaderboard.analysis.presentation import analysis_context
from leaderboard.locations import PACKAGE, shipped


def render_report(report: Report, name: str) -> str:
    if not settings.configured:
        settings.configure()
        django.setup()
    protocol = report.protocol
    metrics = report.plan.describe(protocol, list(report.metrics))
    columns = [
        m for m in metrics if m.key in protocol.group_columns and m.key not in protocol.series
    ] or metrics
    context = {
        "name": name,
        "report": report,
        "style": "".join(
            (PACKAGE / f"static/avboard/{sheet}.css").read_text("utf-8") for sheet in ("site", "results")
        ),
        "scores": [
            (m, m.format(report.metrics[m.key]), m.format_range(report.intervals.get(m.key))) for m in metrics
        ],
        "charts": [
            (picture, "data:image/svg+xml;base64," + b64encode(draw(chart).encode()).decode())
            for picture, chart in pictures.of_report(report, name)
        ],
        **(analysis_context(report.analysis, columns) if report.analysis else {}),
    }
    engine = Engine([str(shipped("templates"))], builtins=["django.templatetags.i18n"])
    return engine.get_template("analysis/report.html").render(Context(context))
