"""What the operator's commands print."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from django.conf import settings

from leaderboard.accounts.users import Credentials
from leaderboard.backups.snapshots import Summary
from leaderboard.challenges.lookups import boards_of
from leaderboard.challenges.models import Challenge
from leaderboard.submissions.fleet import why_no_bundles
from leaderboard.submissions.models import Status


def print_credentials(credentials: Credentials) -> None:
    print(
        f"Username: {credentials.username}\nPassword: {credentials.password}\nAPI token:\n{credentials.token}"
    )


def print_challenge(challenge: Challenge) -> None:
    print(f"Applied {challenge.slug} in {settings.DATA_DIR}. Its page is {challenge.get_absolute_url()}")
    for track in challenge.tracks.all():
        for board in boards_of(track):
            sizes = ", ".join(f"{size:,} {split}" for split, size in board.test_set.split_sizes.items())
            withheld = board.views.filter(is_withheld=True).count()
            print(
                f"  {track.slug}, round {board.round.slug} ({board.round.state}): {track.protocol_name} on "
                f"{board.test_set.name} ({sizes}; {board.test_set.sha256[:12]})"
                + (f", groups withheld by min_group_size: {withheld}" if withheld else "")
            )
            left_out = board.round.submissions.filter(
                track=track, status=Status.SCORED, is_trial=False, file=""
            )
            if (
                count := left_out.exclude(team=None)
                .exclude(evaluations__board__in=track.boards.working())
                .count()
            ):
                print(f"    Entries that the re-score leaves out, because their files expired: {count}")
            for reason in dict.fromkeys(map(str, board.plan.unavailable.values())):
                keys = ", ".join(key for key, own in board.plan.unavailable.items() if str(own) == reason)
                print(f"    Unavailable: {keys}. {reason}")
        if rules := track.open_rules:
            print(f"    Runs bundles, on: {', '.join(rules.inputs)}")
    if not challenge.organizers.exists():
        print('No one can see its hidden scores yet. To change that, add: organizers = ["NAME"]')


def print_backup(verb: str, summary: Summary) -> None:
    counts = {
        "users": "accounts.user",
        "challenges": "challenges.challenge",
        "submissions": "submissions.submission",
    }
    print(f"{verb} {summary.snapshot}")
    for name, label in counts.items() if summary.rows else ():
        print(f"{name.capitalize()}: {summary.rows[label]:,}.", end=" ")
    print(f"Files: {summary.files:,}, of which {summary.copied:,} had to be copied.")
    if summary.missing:
        print(
            "These files are absent or damaged, and were left out:",
            *summary.missing,
            sep="\n  ",
            file=sys.stderr,
        )


def print_welcome(address: str, guest: Credentials | None) -> None:
    print(f"\navboard is running at {address}\nIts data is in {settings.DATA_DIR}\n")
    if guest:
        from leaderboard import demo

        example, audio = (shlex.quote(str(path)) for path in (demo.EXAMPLE_UPLOAD, demo.EXAMPLE_AUDIO))
        client = _command("avb")
        print(
            f"Demo login (new at each start)\n  Username: {guest.username}\n  Password: {guest.password}\n\n"
            f"Try next\n  Open a board:  {address}/challenges/{demo.SLUG}/tracks/{demo.EXAMPLE_TRACK}/\n"
            f"  Log in, press Submit and choose {demo.EXAMPLE_UPLOAD}\n"
            f"  Or use the client, in another terminal:\n"
            f"    {client} login {address} --token {guest.token}\n"
            f"    {client} submit {demo.SLUG} {demo.EXAMPLE_TRACK} {example} --wait\n"
            f"    {client} board {demo.SLUG} {demo.EXAMPLE_TRACK}\n"
            f"    {client} submit {demo.SLUG} {demo.AUDIO_TRACK} {audio} --wait\n"
        )
    elif not Challenge.objects.exists():
        print(
            f"There is no challenge yet. Add one with: {_command('avboard')} challenge apply FILE\n"
            f"Or make one in the browser, after: {_command('avboard')} user add NAME --organizer\n"
        )
    if reason := why_no_bundles():
        print(f"No bundles are taken. {reason.values['reason']}")
    if os.geteuid() == 0:
        print("It is running as root. For real use, start it as an ordinary user.")
    print("Press Ctrl-C to stop.", flush=True)


def _command(name: str) -> str:
    """`./run` leaves its environment off the PATH."""
    beside_python = Path(sys.executable).with_name(name)
    return shlex.quote(str(beside_python)) if beside_python.exists() and not shutil.which(name) else name
