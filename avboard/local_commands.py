"""The commands that need no server. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard.exits import refusals_exit
from avboard.options import AsJson, Jobs, TestSetFolder, known_protocol, pairs, words
from evaluator.messages import Refusal, gettext_noop


def _bins(given: list[str] | None) -> dict[str, list[float]]:
    try:
        return {key: list(map(float, edges.split(","))) for key, edges in pairs("--bins", given).items()}
    except ValueError:
        raise typer.BadParameter(
            "write the edges as numbers, such as snr=0,10", param_hint="--bins"
        ) from None


def _html_file(path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir()):
        raise typer.BadParameter("name an .html file in a folder that exists")
    return path


class TableFormat(StrEnum):
    latex = "latex"
    csv = "csv"
    json = "json"


Trust = Annotated[bool, Option("--trust", help="Run a bundle of your own with no sandbox.")]
Architecture = Annotated[Path | None, Option(metavar="BUNDLE", help="The bundle that loads a weights file.")]
ShowLog = Annotated[bool, Option("--log", help="Show what the bundle printed, even if it worked.")]
ProtocolName = Annotated[
    str, Argument(callback=known_protocol, help="lrs2-id, cdsd-tta, realssa-sim or realssa-real.")
]
Declare = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Such as steps=3.")]
Group = Annotated[list[str] | None, Option(metavar="FIELD", help="Group by a field, or by a,b.")]
Bins = Annotated[list[str] | None, Option(metavar="FIELD=EDGES", help="Such as snr=0,10.")]
Split = Annotated[str | None, Option(help="Score only public, private or sample.")]
Judge = Annotated[list[str] | None, Option(metavar="KIND=NAME", help="Such as asr=openai/whisper-tiny.")]


@refusals_exit()
def score(
    protocol: ProtocolName,
    test_set: TestSetFolder,
    submission: Annotated[
        Path, Argument(help="Transcripts, audio or a bundle: a file, a folder or an archive.")
    ],
    metrics: Annotated[str | None, Option(metavar="A,B", help="Measure only these metrics.")] = None,
    declare: Declare = None,
    group: Group = None,
    bins: Bins = None,
    split: Split = None,
    judge: Judge = None,
    jobs: Jobs = None,
    utterances: Annotated[bool, Option("--utterances", help="Report each utterance too.")] = False,
    report_file: Annotated[
        Path | None,
        Option("--report", callback=_html_file, metavar="FILE.html", help="Write an error analysis."),
    ] = None,
    as_json: AsJson = False,
    trust: Trust = False,
    architecture: Architecture = None,
    inputs: Annotated[str | None, Option(metavar="A,B", help="Offer a bundle these, such as audio.")] = None,
    scopes: Annotated[
        str | None, Option(metavar="A,B", help="Adapt with each, such as layernorm,all.")
    ] = None,
    missing_video: Annotated[bool, Option("--missing-video", help="Also run with frames dropped.")] = False,
    lookahead_ms: Annotated[float | None, Option(min=0, help="Hold a bundle to this look-ahead.")] = None,
    log: ShowLog = False,
) -> None:
    """Score a submission on this machine, with no server."""
    from avboard.bundle_log import showing_log
    from avboard.progress import showing_progress
    from avboard.reports import print_json, print_tables
    from evaluator import scoring
    from evaluator.checkpoints.options import BundleOptions

    with showing_log(log) as show_log, showing_progress() as progress:
        bundle = BundleOptions(
            trust, architecture, words(inputs), words(scopes) or (), missing_video, lookahead_ms, show_log
        )
        report = scoring.score(
            protocol,
            test_set,
            submission,
            metrics=words(metrics),
            declarations=pairs("--declare", declare),
            groups=group,
            bins=_bins(bins),
            split=split,
            utterances=utterances,
            judges=pairs("--judge", judge),
            jobs=jobs,
            progress=progress,
            bundle=bundle,
            analysis=report_file is not None,
        )
    if as_json:
        print_json(report.to_json())
    else:
        print_tables(report)
    if report_file:
        from leaderboard.analysis.standalone import render_report

        _write_report(report_file, render_report(report, submission.resolve().name))


@refusals_exit()
def profile(
    bundle: Annotated[Path, Argument(help="A bundle's folder or archive, or a weights file.")],
    architecture: Architecture = None,
    speaker: Annotated[str | None, Option(help="Whose checkpoint, if it has one for each speaker.")] = None,
    inputs: Annotated[str | None, Option(metavar="A,B", help="Offer only these, such as audio.")] = None,
    trust: Trust = False,
    log: ShowLog = False,
    as_json: AsJson = False,
) -> None:
    """Measure a bundle's size, cost, latency, memory and look-ahead."""
    from avboard.bundle_log import showing_log
    from avboard.reports import print_json, print_profile
    from evaluator.checkpoints import local
    from evaluator.checkpoints.options import BundleOptions

    with showing_log(log) as show_log:
        measured = local.profile(
            bundle, BundleOptions(trust, architecture, words(inputs), show_log=show_log), speaker
        )
    if as_json:
        print_json(measured.to_json())
    else:
        print_profile(measured)


@refusals_exit()
def compare(
    protocol: ProtocolName,
    test_set: TestSetFolder,
    a: Annotated[Path, Argument(help="A submission, as `score` takes it.")],
    b: Annotated[Path, Argument(help="Another. The difference is A minus B.")],
    metric: Annotated[str | None, Option(help="By default, the one that ranks.")] = None,
    declare: Declare = None,
    group: Group = None,
    bins: Bins = None,
    split: Split = None,
    judge: Judge = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Test whether one submission's lead over another is real. It shows where the lead comes from."""
    from avboard.progress import showing_progress
    from avboard.reports import print_comparison, print_json
    from evaluator import scoring

    options = {
        "declarations": pairs("--declare", declare),
        "bins": _bins(bins),
        "judges": pairs("--judge", judge),
    }
    with showing_progress() as progress:
        found = scoring.compare(
            protocol,
            test_set,
            a,
            b,
            metric=metric,
            groups=group,
            split=split,
            jobs=jobs,
            progress=progress,
            **options,
        )
    names = (str(a), str(b)) if a.name == b.name else (a.name, b.name)
    if as_json:
        print_json(found.to_json(*names))
    else:
        print_comparison(found, *names)


@refusals_exit()
def table(
    results: Annotated[list[Path], Argument(help="Files that `avboard score --json` wrote.")],
    format: Annotated[TableFormat, Option()] = TableFormat.latex,
    columns: Annotated[str | None, Option(metavar="A,B", help="By default, a board's.")] = None,
    name: Annotated[
        list[str] | None, Option(help="One for each file, in order. By default, the file's.")
    ] = None,
) -> None:
    """Print a table of local results, for a paper or a spreadsheet."""
    from evaluator.local_tables import table_of
    from evaluator.tables import FORMATS

    write, _ = FORMATS["tex" if format == TableFormat.latex else format]
    sys.stdout.buffer.write(
        write(table_of(results, name or (), words(columns) or ())).encode(errors="replace")
    )


def _write_report(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8", errors="replace")
    except OSError as error:
        template = gettext_noop("Cannot write %(path)s: %(reason)s. Check the path.")
        raise Refusal("unwritable", template, path=str(path), reason=str(error.strerror)) from None
    print(f"The report is in {path}. It shows references.", file=sys.stderr)
