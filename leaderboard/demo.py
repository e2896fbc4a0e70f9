"""Loads the demo challenge. Its entries are uploaded and scored like any others."""

import logging
import shutil
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.files.base import ContentFile
from django.utils.translation import gettext_noop

from evaluator.checkpoints.canary import why_unconfined
from evaluator.judges import DEFAULT_JUDGES, fetch_judge
from evaluator.messages import Refusal, quote
from evaluator.protocols import get_protocol
from leaderboard.accounts.models import User
from leaderboard.accounts.users import Credentials, renew_credentials
from leaderboard.challenges.apply import apply_specification
from leaderboard.challenges.models import Challenge, Track
from leaderboard.challenges.sources import Sources
from leaderboard.challenges.specification import TrackSpecification, read_specification
from leaderboard.locations import shipped
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.intake import accept
from leaderboard.submissions.models import PENDING, Submission

SLUG = "demo"
FIXTURES = shipped("fixtures")
EXAMPLE_TRACK = "english"
EXAMPLE_UPLOAD = FIXTURES / "outputs/english/whisper-base.tsv"
AUDIO_TRACK = "mixtures"
DECODED: Path = settings.DATA_DIR / "demo"
EXAMPLE_AUDIO = DECODED / "outputs/mixtures/wiener"

logger = logging.getLogger(__name__)


def load_demo() -> Credentials:
    """Safe to repeat. The guest gets a new password and token each time."""
    if Challenge.objects.filter(slug=SLUG, is_demo=False).exists():
        template = gettext_noop(
            "A real challenge is called %(slug)s. Give the demo another AVBOARD_DATA_DIR."
        )
        raise Refusal("demo_slug_taken", template, slug=quote(SLUG))
    specification = read_specification(FIXTURES / "challenge.toml")
    specification.tracks = _tracks_that_can_open(specification.tracks)
    # An earlier start, with the judges at hand, may have opened more tracks than this one could.
    if not Track.objects.filter(challenge__slug=SLUG).exclude(
        slug__in=[t.slug for t in specification.tracks]
    ):
        apply_specification(specification, Sources(FIXTURES))

    challenge = Challenge.objects.get(slug=SLUG)
    for entry in tomllib.loads((FIXTURES / "entries.toml").read_text("utf-8"))["entries"]:
        is_bundle = entry["file"].startswith("bundles/")
        if is_bundle and why_unconfined():
            continue
        if track := challenge.tracks.filter(slug=entry["track"]).first():
            team, _ = challenge.teams.get_or_create(name=entry["team"])
            if not team.submissions.filter(track=track, name=entry["name"]).exists():
                path = (
                    _as_flac(entry["file"])
                    if track.protocol.takes_audio and not is_bundle
                    else FIXTURES / entry["file"]
                )
                accept(team, track, _as_upload(path), Entry(entry["name"], entry.get("declarations", {})))
    return renew_credentials(User.objects.get_or_create(username=settings.DEMO_USERNAME)[0])


def is_scored() -> bool:
    return not Submission.objects.filter(track__challenge__slug=SLUG, status__in=PENDING).exists()


def _tracks_that_can_open(tracks: list[TrackSpecification]) -> list[TrackSpecification]:
    judged = [track for track in tracks if get_protocol(track.protocol).is_pooled]
    try:
        for track in judged:
            for kind in ("asr", "speaker"):
                fetch_judge(kind, track.judges.get(kind, DEFAULT_JUDGES[kind]))
    except Refusal as refusal:
        logger.warning("The demo leaves out the track that is ranked by judges. %s", refusal)
        return [track for track in tracks if track not in judged]
    return tracks


def _as_flac(folder: str) -> Path:
    """The fixtures are Opus, for their size, which is not a format for uploads."""
    import soundfile

    (target := DECODED / folder).mkdir(parents=True, exist_ok=True)
    for path in (FIXTURES / folder).iterdir():
        soundfile.write(target / f"{path.stem}.flac", *soundfile.read(path))
    return target


def _as_upload(path: Path) -> ContentFile[bytes]:
    if path.is_file():
        return ContentFile(path.read_bytes(), path.name)
    with TemporaryDirectory() as scratch:
        return _as_upload(Path(shutil.make_archive(f"{scratch}/{path.name}", "gztar", path)))
