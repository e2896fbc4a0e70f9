import re
import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.core import mail
from django.test import Client

from evaluator.messages import Refusal
from leaderboard.challenges.models import Challenge, Round
from leaderboard.mail.models import Letter
from leaderboard.mail.outbox import send_due
from leaderboard.submissions.models import Shard
from leaderboard.teams.models import Team
from tests.service.scene import (
    DESK,
    OPEN_ROUND,
    ORGANIZED,
    TEAM,
    Entrant,
    close_round,
    hypotheses,
    ranking,
    utterances,
    work,
)
from workers import presence
from workers.leases import GAVE_UP, MOST_FAILURES, Lease
from workers.reaper import sweep


@pytest.fixture
def lab(scene, chair):
    scene.apply(top=ORGANIZED)
    return Entrant("lab")


@pytest.fixture
def mailing(settings):
    settings.SENDS_MAIL, settings.PUBLIC_URL = True, "http://testserver"


def trail():
    return [(action.actor, str(action)) for action in Challenge.objects.get(slug="c").actions.reverse()]


def link_in(text):
    return re.search(r"http://testserver/accounts/[^\s<]+", text)[0]


def give_address(entrant, address):
    entrant.post("/accounts/email/", {"email": address})
    send_due()
    entrant.get(link_in(mail.outbox.pop().body))


def test_a_failure_shows_with_its_cause_and_can_be_retried(lab, chair):
    id_ = lab.send(hypotheses([0])).json()["id"]
    presence.report("short")
    assert all(said in chair.get(DESK).text for said in ("Queue (1)", "1 alive", "None alive"))
    for _ in range(MOST_FAILURES):
        Shard.objects.update(retry_at=None)
        Lease.claim(Shard.objects.get().id).expire("OSError: the disk is full")
        sweep()
    assert f"/submissions/{id_}/" in chair.get(DESK + "submissions/?show=failed").text
    assert ["disk is full" in each.get(f"/submissions/{id_}/").text for each in (chair, lab)] == [True, False]
    assert lab.post(f"/submissions/{id_}/", {"action": "retry"}).status_code == 404
    chair.act(f"/submissions/{id_}/", "retry")
    work()
    assert (ranking(), trail()[-1]) == ([(1, "lab", 2.5)], ("chair", f"Retried submission {id_}."))
    assert "nothing to retry" in chair.act(f"/submissions/{id_}/", "retry")


def test_disqualifying_an_entry_and_a_team(lab, chair):
    lab.enter(hypotheses([0, 1]))
    page = f"/submissions/{lab.enter(hypotheses())['id']}/"
    assert "Give a reason" in chair.act(page, "disqualify", reason=" ")
    chair.act(page, "disqualify", reason="Trained on the test set")
    assert (ranking(), "Trained on the test set" in lab.get(page).text) == ([(1, "lab", 5)], True)
    chair.act(page, "reinstate")
    team = f"{DESK}teams/{Team.objects.get().id}/"
    chair.act(team, "disqualify", reason="Two accounts")
    assert (ranking(), lab.send(hypotheses()).json()["code"]) == ([], "disqualified")
    assert "second quota" in lab.act(TEAM, "leave")
    chair.act(team, "reinstate")
    assert ranking() == [(1, "lab", 0)]
    assert [text.split()[0] for _, text in trail()] == [
        "Created",
        "Disqualified",
        "Reinstated",
        "Disqualified",
        "Reinstated",
    ]


def test_the_trail_says_what_changed_and_a_repeat_adds_nothing(scene, lab, chair):
    for _ in range(2):
        scene.apply(top=ORGANIZED, rounds=OPEN_ROUND + "closes = 2999-01-01T08:00:00+08:00")
    assert "has not closed" in chair.act(DESK, "reveal", round=Round.objects.get().id)
    close_round()
    chair.act(DESK, "reveal", round=Round.objects.get().id)
    assert trail()[1:] == [
        ("", "Changed rounds.dev.closes = 2999-01-01T00:00:00Z"),
        ("chair", "Changed rounds.dev.revealed = True"),
    ]


def test_a_reveal_puts_the_private_results_in_front_and_an_older_file_cannot_undo_it(scene, chair):
    scene.apply(top=ORGANIZED)
    close_round()
    assert 'value="reveal"' not in chair.get(DESK).text
    scene.apply(utterances() + utterances(split="private"), ORGANIZED)
    Entrant("lab").enter(hypotheses([0]) | hypotheses([0, 1, 2], split="private"))
    assert all(said in chair.get(DESK).text for said in ('value="reveal"', "10 private", "split=private"))

    def in_front():
        return {re.search(r'lead">([\d.]+)', Client().get(path).text)[1] for path in ("/", "/challenges/c/")}

    assert in_front() == {"2.50"}
    chair.act(DESK, "reveal", round=Round.objects.get().id)
    with pytest.raises(Refusal, match="have been revealed"):
        scene.apply(top=ORGANIZED)
    assert in_front() == {"7.50"}
    scene.apply(top=ORGANIZED, rounds=OPEN_ROUND + "revealed = false")
    assert (in_front(), trail()[-1][1]) == ({"2.50"}, "Changed rounds.dev.revealed = False")


def test_a_reset_link_works_once_and_only_for_ones_own_entrants(scene, lab, chair):
    lab.enter(hypotheses())
    link = link_in(chair.post(DESK + "entrants/", {"action": "reset", "user": lab.user.id}).text)
    visitor = Client()
    visitor.post(visitor.get(link).url, dict.fromkeys(("new_password1", "new_password2"), "lip-reader-9"))
    assert visitor.login(username="lab", password="lip-reader-9")
    assert ("expired" in Client().get(link, follow=True).text, lab.get("/api/v1/me/").status_code) == (
        True,
        401,
    )

    outsider, elsewhere = Entrant("outsider"), Entrant("elsewhere")
    scene.apply_text('slug = "d"\n[[tracks]]\nslug = "t"\nprotocol = "lrs2-id"\ntest_set = "set"')
    for path in ("/api/v1/challenges/c/tracks/t/submissions/", "/api/v1/challenges/d/tracks/t/submissions/"):
        elsewhere.send(hypotheses(), path)
    assert chair.post(DESK + "entrants/", {"action": "reset", "user": outsider.user.id}).status_code == 404
    assert "not yours" in chair.act(DESK + "entrants/", "reset", user=elsewhere.user.id)


def test_notices_go_to_confirmed_addresses_in_each_readers_language(lab, chair, mailing):
    wang, unconfirmed = Entrant("wang"), Entrant("unconfirmed")
    wang.post("/language/", {"language": "zh-hans"})
    for entrant in (lab, wang, unconfirmed):
        entrant.enter(hypotheses())
    give_address(lab, "lab@example.org")
    give_address(wang, "wang@example.org")
    unconfirmed.post("/accounts/email/", {"email": "victim@example.org"})
    Letter.objects.all().delete()
    chair.act(DESK, "notice", en="One more **week**", zh="延长一周")
    send_due()
    assert {(letter.to[0], letter.body.split("\n")[0]) for letter in mail.outbox} == {
        ("lab@example.org", "One more **week**"),
        ("wang@example.org", "延长一周"),
    }
    assert (
        "<strong>week</strong>" in lab.get("/challenges/c/").text,
        "延长一周" in wang.get("/challenges/c/").text,
    ) == (True, True)


def test_a_reset_by_mail_waits_for_the_mail_server(lab, mailing, settings):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    give_address(lab, "lab@example.org")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = reserved.getsockname()
        Client().post("/accounts/password/reset/", {"account": "LAB@example.org"})
        send_due()
    assert Letter.objects.get().attempts == 1
    Letter.objects.update(due_at="2020-01-01T00:00Z")
    (server := Controller(inbox := Inbox(), "127.0.0.1", settings.EMAIL_PORT)).start()
    try:
        send_due()
    finally:
        server.stop()
    assert "new_password1" in Client().get(link_in(inbox[0].get_content()), follow=True).text
    assert not Letter.objects.exists()


def test_an_organizers_link_ends_when_the_account_gains_another_tie(scene, lab, chair):
    lab.enter(hypotheses())
    link = link_in(chair.post(DESK + "entrants/", {"action": "reset", "user": lab.user.id}).text)
    scene.apply_text('slug = "d"\n[[tracks]]\nslug = "t"\nprotocol = "lrs2-id"\ntest_set = "set"')
    Entrant("ann").act("/challenges/d/team/", "invite", username="lab")
    assert "new_password1" not in Client().get(link, follow=True).text
    assert "not yours" in chair.act(DESK + "entrants/", "reset", user=lab.user.id)


def test_our_own_failure_keeps_a_final_choice(lab, chair):
    lab.enter(hypotheses())
    lab.change(id_ := lab.send(hypotheses([0])).json()["id"], final=True)
    close_round()
    Lease.claim(Shard.objects.get(state="queued").id).abandon("failed", "service", GAVE_UP)
    chair.act(f"/submissions/{id_}/", "retry")
    work()
    assert ranking() == [(1, "lab", 2.5)]
