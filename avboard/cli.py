"""The commands and their options. Each imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evaluator.messages import Refusal

app = typer.Typer(
    help="Evaluation and leaderboards for audio-visual speech.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
user_app = typer.Typer(help="Manage accounts.", no_args_is_help=True)
challenge_app = typer.Typer(help="Manage challenges.", no_args_is_help=True)
judges_app = typer.Typer(help="Manage the models that judge audio.", no_args_is_help=True)
runtime_app = typer.Typer(help="Manage the environments that bundles run in.", no_args_is_help=True)
app.add_typer(runtime_app, name="runtime")
app.add_typer(judges_app, name="judges")
app.add_typer(user_app, name="user")
app.add_typer(challenge_app, name="challenge")

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Trust = Annotated[bool, Option("--trust", help="Run a bundle of your own with no sandbox.")]
Architecture = Annotated[Path | None, Option(metavar="BUNDLE", help="The bundle that loads a weights file.")]
ShowLog = Annotated[bool, Option("--log", help="Show what the bundle printed, even if it worked.")]
Supervised = Annotated[bool, Option("--supervised", hidden=True)]


class Queue(StrEnum):
    short = "short"
    cpu = "cpu"
    gpu = "gpu"


@contextmanager
def refusals_exit() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        raise typer.Exit(1) from None


def _prepare() -> None:
    from leaderboard.installation import prepare

    prepare()


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise typer.BadParameter("write it as key=value", param_hint=option)
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given or ())}


def _words(given: str | None) -> list[str] | None:
    return given.replace(",", " ").split() if given else None


def _bins(given: list[str] | None) -> dict[str, list[float]]:
    try:
        return {key: list(map(float, edges.split(","))) for key, edges in _pairs("--bins", given).items()}
    except ValueError:
        raise typer.BadParameter(
            "write the edges as numbers, such as snr=0,10", param_hint="--bins"
        ) from None


def _known_protocol(name: str) -> str:
    from evaluator.protocols import get_protocol

    try:
        return get_protocol(name).name
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal)) from None


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("avboard", version("avboard"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    # Work is spread over processes. BLAS's own threads would only cost their start, and then contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Spares the collector a last walk over every module at exit.
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


@app.command()
@refusals_exit()
def score(
    protocol: Annotated[
        str, Argument(callback=_known_protocol, help="lrs2-id, cdsd-tta, realssa-sim or realssa-real.")
    ],
    test_set: Annotated[Path, Argument(help="A folder with manifest.jsonl.")],
    submission: Annotated[
        Path, Argument(help="Transcripts, audio or a bundle: a file, a folder or an archive.")
    ],
    metrics: Annotated[str | None, Option(metavar="A,B", help="Measure only these metrics.")] = None,
    declare: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Such as steps=3.")] = None,
    group: Annotated[list[str] | None, Option(metavar="FIELD", help="Group by a field, or by a,b.")] = None,
    bins: Annotated[list[str] | None, Option(metavar="FIELD=EDGES", help="Such as snr=0,10.")] = None,
    split: Annotated[str | None, Option(help="Score only public, private or sample.")] = None,
    judge: Annotated[
        list[str] | None, Option(metavar="KIND=NAME", help="Such as asr=openai/whisper-tiny.")
    ] = None,
    jobs: Annotated[int | None, Option(min=1, max=1024, help="Cores to use. By default, all.")] = None,
    utterances: Annotated[bool, Option("--utterances", help="Report each utterance too.")] = False,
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
    from avboard.progress import showing_log, showing_progress
    from avboard.reports import print_json, print_tables
    from evaluator import scoring
    from evaluator.checkpoints.options import BundleOptions

    with showing_log(log) as show_log, showing_progress() as progress:
        bundle = BundleOptions(
            trust, architecture, _words(inputs), _words(scopes) or (), missing_video, lookahead_ms, show_log
        )
        report = scoring.score(
            protocol,
            test_set,
            submission,
            metrics=_words(metrics),
            declarations=_pairs("--declare", declare),
            groups=group,
            bins=_bins(bins),
            split=split,
            utterances=utterances,
            judges=_pairs("--judge", judge),
            jobs=jobs,
            progress=progress,
            bundle=bundle,
        )
    (print_json if as_json else print_tables)(report)


@app.command()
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
    from avboard.progress import showing_log
    from avboard.reports import print_json, print_profile
    from evaluator.checkpoints import local
    from evaluator.checkpoints.options import BundleOptions

    with showing_log(log) as show_log:
        measured = local.profile(
            bundle, BundleOptions(trust, architecture, _words(inputs), show_log=show_log), speaker
        )
    (print_json if as_json else print_profile)(measured)


@app.command()
@refusals_exit()
def serve(
    demo: Annotated[bool, Option("--demo", help="Load the demo challenge and print a login.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[bool, Option(help="Start a worker for each queue.")] = True,
) -> None:
    """Run the web server, the workers and the reaper on 127.0.0.1. State is kept in AVBOARD_DATA_DIR."""
    _prepare()
    from avboard.service import run_service

    run_service(port, demo, workers)


@app.command()
@refusals_exit()
def worker(
    queue: Annotated[
        Queue, Option(help="short: transcripts. cpu: signal metrics and DNSMOS. gpu: bundles and judges.")
    ] = Queue.short,
    supervised: Supervised = False,
) -> None:
    """Run one worker."""
    _start_process(supervised)
    from workers.worker import run_worker

    run_worker(queue.value)


@app.command(hidden=True)
def web(socket_descriptor: int, supervised: Supervised = False) -> None:
    _start_process(supervised)
    from leaderboard.webserver import WebServer

    WebServer(socket_descriptor).run()


def _start_process(supervised: bool) -> None:
    from leaderboard.installation import load_django
    from workers.supervisor import stop_with_supervisor

    if supervised:
        stop_with_supervisor()
        load_django()
    else:
        _prepare()
        from leaderboard import broker

        broker.prepare()


@user_app.command("add")
@refusals_exit()
def add_user(
    name: str,
    organizer: Annotated[bool, Option("--organizer", help="Let this user run challenges.")] = False,
) -> None:
    """Create a user. Prints a password, and on the last line an API token."""
    _prepare()
    from avboard.announcements import print_credentials
    from leaderboard.accounts import users

    print_credentials(users.add_user(name, organizer))


@user_app.command("reset")
@refusals_exit()
def reset_user(name: str) -> None:
    """Replace a user's password and tokens. The last line printed is the new token."""
    _prepare()
    from avboard.announcements import print_credentials
    from leaderboard.accounts import users

    print_credentials(users.renew_credentials(users.find_user(name)))


@user_app.command("promote")
@refusals_exit()
def promote_user(name: str) -> None:
    """Let an existing user run challenges."""
    _prepare()
    from leaderboard.accounts import users

    users.promote(users.find_user(name))
    print(f"{name} can now create challenges, and be listed under `organizers` in one.")


@challenge_app.command("apply")
@refusals_exit()
def apply_challenge(
    file: Annotated[Path, Argument(help="The challenge's TOML file.")],
    rescore: Annotated[
        bool, Option("--rescore", help="Score entries again where references changed.")
    ] = False,
) -> None:
    """Create or update a challenge."""
    _prepare()
    from avboard.announcements import print_challenge
    from leaderboard.challenges.apply import apply_file

    print_challenge(apply_file(file, rescore))


@judges_app.command("fetch")
@refusals_exit()
def fetch_judges(
    asr: Annotated[str | None, Option(help="A Whisper model, by name or folder.")] = None,
    speaker: Annotated[
        str | None, Option(help="resemblyzer, or an x-vector model by name or folder.")
    ] = None,
) -> None:
    """Download judges, so that scoring needs no network. With no option, the default ones."""
    from evaluator.judges import DEFAULT_JUDGES, fetch_judge, judge_identity

    named = {kind: name for kind, name in (("asr", asr), ("speaker", speaker)) if name}
    for kind, name in (named or {kind: name for kind, name in DEFAULT_JUDGES.items() if name}).items():
        fetch_judge(kind, name)
        print(f"{kind}: {judge_identity(kind, name)}")


@runtime_app.command("add")
@refusals_exit()
def add_runtime(
    name: str,
    packages: Annotated[list[str] | None, Argument(help="As pip takes them, such as torch==1.13.1.")] = None,
    python: Annotated[
        str, Option(help="A version on the PATH, such as 3.8, or a path.", show_default=False)
    ] = sys.executable,
    requirements: Annotated[Path | None, Option("--requirements", "-r", help="A requirements file.")] = None,
) -> None:
    """Build an environment that tracks can offer. Run it on every machine that has a gpu worker."""
    from evaluator.checkpoints import runtimes

    built = runtimes.add_runtime(name, python, requirements, packages or []).describe()
    print(f"Added {name}: Python {built['python']}, {len(built['packages'])} packages.")
    print(f'A track offers it with: runtimes = ["default", "{name}"]')


@runtime_app.command("list")
def list_runtimes() -> None:
    """Show each runtime's Python and packages."""
    from evaluator.checkpoints import runtimes

    for name in runtimes.runtime_names():
        found = runtimes.find_runtime(name).describe()
        print(f"{name}: Python {found['python']};", *(f"{k}=={v}" for k, v in found["packages"].items()))
