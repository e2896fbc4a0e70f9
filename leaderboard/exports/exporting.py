"""A board's rows, and the viewer's own other entries, as a file."""

from django.http import Http404, HttpResponse, QueryDict
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal
from evaluator.protocols import AnyProtocol
from evaluator.tables import FORMATS, ResultRow, ResultTable, choose_columns, declared_details
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import Standing, read_standings, standings
from leaderboard.pages import ids_in, words_in
from leaderboard.submissions.models import Submission

EVERY_ROW = 10**6


def own_other_entries(selection: Selection) -> list[Standing]:
    """Those of the viewer's team that have scores in this view but do not stand in it, private ones too."""
    others = selection.view.aggregates.filter(team__in=selection.viewer.team_ids, is_standing=False)
    return read_standings(selection, others.order_by("sort_value", "id"))


def export(selection: Selection, query: QueryDict, suffix: str) -> HttpResponse:
    if suffix not in FORMATS:
        raise Http404
    board, (write, media_type) = selection.board, FORMATS[suffix]
    name = f"{board.track.challenge.slug}-{board.track.slug}-{board.round.slug}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(write(table_for(selection, query)), f"{media_type}; charset=utf-8", headers=headers)


def table_for(selection: Selection, query: QueryDict) -> ResultTable:
    """With no `entry`, every row of the board. With no `column`, the board's."""
    board, view, page = selection.board, selection.view, standings(selection, 1, EVERY_ROW, with_marks=False)
    rows, protocol = page.rows, board.track.protocol
    baseline = (
        [ResultRow(protocol.baseline_name, page.baseline, details={"remark": "baseline"})]
        if page.baseline
        else []
    )
    if ids := set(ids_in(query, "entry")):
        rows = [row for row in [*rows, *own_other_entries(selection)] if row.submission_id in ids]
        baseline *= page.baseline_id in ids
        if absent := ids - {row.submission_id for row in rows} - {page.baseline_id or -1}:
            template = gettext_noop("The entry %(id)s is neither in this view of the board nor your team's.")
            raise Refusal("unknown_entry", template, id=str(min(absent)))
    challenge, test_set = board.track.challenge, board.test_set
    where = ", ".join([f"{view.split} split", *(f"{field} {value}" for field, value in view.filters.items())])
    scored_by = f"{protocol.name} (version {board.protocol_version})"
    caption = f"{challenge.title}: {scored_by} on {test_set.name}, {where}."
    source = {
        "challenge": challenge.slug,
        "track": board.track.slug,
        "round": board.round.slug,
        "version": board.version,
        "split": view.split,
        "group": view.filters,
        "division": selection.division.key,
        "protocol": board.track.protocol_name,
        "protocol_version": board.protocol_version,
        "test_set": {"name": test_set.name, "sha256": test_set.sha256},
        "is_demo": challenge.is_demo,
    }
    not_standing = Submission.objects.filter(id__in=[row.submission_id for row in rows if not row.rank])
    disqualified = {found.id for found in not_standing.select_related("team") if found.disqualified_for}
    return ResultTable(
        choose_columns(
            board.describe(selection.metrics),
            [metric.key for metric in board.columns],
            words_in(query, "column"),
        ),
        [_row(row, protocol, row.submission_id in disqualified) for row in rows] + baseline,
        caption + " Demo data." * challenge.is_demo,
        source,
    )


def _row(row: Standing, protocol: AnyProtocol, is_disqualified: bool) -> ResultRow:
    remarks = {
        "run by the service": row.is_run,
        "demoted": row.is_demoted,
        "disqualified": is_disqualified,
    }
    remark = ", ".join(text for text, holds in remarks.items() if holds)
    details = declared_details(protocol, row.declarations) | ({"remark": remark} if remark else {})
    return ResultRow(row.name, row.scores, row.intervals, row.team, row.rank or None, details)
