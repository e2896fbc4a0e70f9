"""Gives the benchmark's challenge teams, each with an upload of its own, until it has as many as asked."""

import random
import sys

from django.core.files.base import ContentFile

from benchmarks.corpora import LIBRISPEECH, damaged
from leaderboard.installation import load_django
from tests.support.data import as_tsv


def fill(utterances: int, teams: int) -> None:
    from leaderboard.challenges.models import Track
    from leaderboard.submissions.entries import Entry
    from leaderboard.submissions.intake import accept

    track = Track.objects.get()
    good, bad = (damaged(LIBRISPEECH, utterances, share, " ").by_id for share in (0.1, 0.9))
    for number in range(track.challenge.teams.count(), teams):
        rng = random.Random(number)
        skill = rng.random()
        upload = as_tsv({id_: (good if rng.random() < skill else bad)[id_] for id_ in good})
        team = track.challenge.teams.create(name=f"team-{number}")
        accept(team, track, ContentFile(upload, "hyp.tsv"), Entry(f"System {number}"))


load_django()
fill(int(sys.argv[1]), int(sys.argv[2]))
