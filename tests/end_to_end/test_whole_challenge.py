"""Two rounds and three teams, from an empty site to the final table. The organizer has only a browser."""

import json
import re
import shutil
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.end_to_end.visiting import fill_in, follow, log_in, press, ranking, sign_up
from tests.support.data import as_tsv, write_manifest
from tests.support.installation import wait_until

pytestmark = pytest.mark.ci_stack("postgres-redis")

CHALLENGE = "/challenges/lips/"
TRACK, DESK, TEAM = (CHALLENGE + path for path in ("tracks/main/", "desk/", "team/"))
SHANGHAI = timezone(timedelta(hours=8))
SAID, MISHEARD = "secret words to say", "secret words to sing"
UTTERANCES = 10  # In each split.
CORRECTED = 5  # This many private references turn out to have been `MISHEARD` all along.


def test_two_rounds_with_three_teams_through_to_a_rescored_final_table(service, browser, tmp_path):
    play = Play(service, browser, tmp_path)

    play.the_organizer_drafts_it()
    play.the_organizer_sets_two_rounds_in_her_own_zone()
    play.the_organizer_adds_terms_and_publishes()
    play.entrants_join_and_are_approved()
    play.two_of_them_form_a_team()
    play.one_downloads_the_inputs()

    play.the_development_round_is_played()
    play.an_entry_is_disqualified()

    play.the_final_round_opens()
    play.the_final_round_is_played_blind()
    play.the_final_round_is_revealed()
    play.the_references_are_corrected()
    play.the_audit_trail_tells_it_all()


def transcripts(public, private):
    """The first so many utterances of each split differ from `SAID` in one of its four words."""
    return {
        f"u{2 * n + is_private:02}": MISHEARD if n < wrong else SAID
        for is_private, wrong in enumerate((public, private))
        for n in range(UTTERANCES)
    }


def wer(errors):
    return f"{100 * errors / (4 * UTTERANCES):.2f}"


def table(*rows):
    return [(str(rank), name, team, wer(errors)) for rank, (name, team, errors) in enumerate(rows, 1)]


def now_in_shanghai():
    # A browser drops zero seconds from the field, and Playwright then takes the value for malformed.
    return f"{datetime.now(SHANGHAI):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


class Play:
    """Ann and Abe are the team Lip Lab, and work in browsers. Bo and Cy each enter alone, with avb."""

    def __init__(self, service, browser, folder):
        self.service, self.browser, self.folder = service, browser, folder
        printed = service.run("avboard", "user", "add", "chair", "--organizer").stdout
        password = re.search(r"\b[0-9a-f]{16}\b", printed)[0]
        self.chair = log_in(browser, service, "chair", password, timezone_id="Asia/Shanghai")
        self.chair.on("dialog", lambda question: question.accept())
        self.stranger = browser.new_context(base_url=service.url, timezone_id="America/New_York").new_page()

    def the_organizer_drafts_it(self):
        self.upload_test_set("Lips v1", transcripts(0, 0))
        follow(self.chair, "New challenge")
        fill_in(self.chair, {"Slug": "lips", "Title (English)": "Lip Reading Challenge"})
        self.chair.get_by_label("Protocol").select_option("lrs2-id")
        press(self.chair, "Save")
        says(self.chair, "Saved.")
        assert self.stranger.goto(CHALLENGE).status == 404

    def the_organizer_sets_two_rounds_in_her_own_zone(self):
        self.chair.goto(DESK + "settings/rounds/main/")
        self.save({"Title (English)": "Development", "Deadline": "2040-06-01T07:30"})
        follow(self.chair, "Add a round")
        self.save(
            {
                "Slug": "final",
                "Title (English)": "Final",
                "Opens": "2040-06-01T07:30",
                "Deadline": "2040-06-08T20:00",
                "Blind: no score is shown before the reveal": True,
            }
        )
        follow(self.chair, "Development")
        expect(self.chair.get_by_label("Time zone")).to_have_value("Asia/Shanghai")
        expect(self.chair.get_by_label("Deadline")).to_have_value("2040-06-01T07:30")

    def the_organizer_adds_terms_and_publishes(self):
        follow(self.chair, "Add a page")
        self.save({"Slug": "terms", "Title (English)": "Terms", "Text (English)": "For **research** only."})
        self.save({"Entrants need an organizer's approval": True})
        follow(self.chair, "Overview")
        press(self.chair, "Publish")

        for page, shown in (
            (self.chair, "2040-06-01 07:30 UTC+8"),
            (self.stranger, "2040-05-31 19:30 UTC-4"),
        ):
            page.goto(CHALLENGE)
            deadline = page.get_by_role("row").filter(has_text="Development").locator("time")
            expect(deadline).to_have_text(shown)
            assert datetime.fromisoformat(deadline.get_attribute("datetime")) == datetime(
                2040, 6, 1, 7, 30, tzinfo=SHANGHAI
            )

    def entrants_join_and_are_approved(self):
        self.ann, self.abe, self.bo, self.cy = map(self.join, ("ann", "abe", "bo", "cy"))
        self.tokens = {"bo": self.make_token(self.bo), "cy": self.make_token(self.cy)}
        assert self.bo.goto(TRACK + "inputs/").status == 403

        self.chair.goto(DESK)
        follow(self.chair, "4 entrants wait for approval.")
        for name in ("ann", "abe", "bo", "cy"):
            press(self.chair, "Approve", row=f"{name} of Example University")

    def two_of_them_form_a_team(self):
        self.ann.goto(TEAM)
        fill_in(self.ann, {"Team name": "Lip Lab"})
        press(self.ann, "Rename")
        fill_in(self.ann, {"Invite by username": "abe"})
        press(self.ann, "Invite")
        self.abe.goto(TEAM)
        press(self.abe, "Accept")
        expect(self.abe.get_by_label("Team name")).to_have_value("Lip Lab")

    def one_downloads_the_inputs(self):
        (place := self.folder / "downloads").mkdir()
        self.avb("bo", "download", "lips", "main", cwd=place)
        (manifest,) = place.rglob("manifest.jsonl")
        ids = [json.loads(line)["id"] for line in manifest.read_text().splitlines()]
        assert ids == sorted(transcripts(0, 0))
        assert manifest.with_name("sample_submission.json").is_file()
        for path in filter(lambda path: path.is_file(), place.rglob("*")):
            assert not re.search(b"secret|private", path.read_bytes())

    def the_development_round_is_played(self):
        self.submit_in_browser(self.ann, "first", public=4, private=4)
        self.submit_in_browser(self.abe, "second", public=2, private=7)
        expect(self.abe.locator(".figure")).to_have_text([wer(2)])
        self.ann.goto(TEAM)
        says(self.ann, "3 of 5 left today")
        self.submit_with_avb("bo", "plain", public=3, private=3)
        self.submit_with_avb("cy", "honest", public=5, private=5)
        self.submit_with_avb("cy", "peeked", public=0, private=0)

        assert self.board() == table(("peeked", "cy", 0), ("second", "Lip Lab", 2), ("plain", "bo", 3))
        assert self.stranger.goto(TRACK + "?split=private").status == 403

    def an_entry_is_disqualified(self):
        self.chair.goto(DESK + "submissions/")
        follow(self.chair, "peeked")
        fill_in(self.chair, {"Reason, which the team will read": "Trained on the test set."})
        press(self.chair, "Disqualify")

        self.cy.goto(self.chair.url)
        says(self.cy, "Disqualified: Trained on the test set.")
        assert self.board() == table(("second", "Lip Lab", 2), ("plain", "bo", 3), ("honest", "cy", 5))

    def the_final_round_opens(self):
        now = now_in_shanghai()
        self.chair.goto(DESK + "settings/rounds/main/")
        self.save({"Deadline": now})
        follow(self.chair, "Final")
        self.save({"Opens": now})

    def the_final_round_is_played_blind(self):
        self.submit_in_browser(self.ann, "tuned", public=1, private=6)
        self.submit_in_browser(self.abe, "robust", public=3, private=2)
        says(self.abe, "This round is blind")
        expect(self.abe.locator(".figure")).to_have_count(0)
        self.ann.goto(self.abe.url)
        press(self.ann, "Choose as a final entry")

        told = self.submit_with_avb("bo", "large", public=2, private=3)
        assert told["status"] == "scored" and not told["metrics"]
        self.submit_with_avb("bo", "small", public=4, private=1)
        self.submit_with_avb("cy", "steady", public=5, private=4)
        assert self.stranger.goto(TRACK + "?round=final").status == 403

    def the_final_round_is_revealed(self):
        self.chair.goto(DESK + "settings/rounds/final/")
        self.save({"Deadline": now_in_shanghai()})
        self.ann.goto(TRACK + "submit/")
        says(self.ann, "It takes no more submissions.")
        assert self.stranger.goto(TRACK + "?round=final&split=private").status == 403
        follow(self.chair, "Overview")
        press(self.chair, "Reveal", row="Final")

        assert self.board() == table(("tuned", "Lip Lab", 1), ("large", "bo", 2), ("steady", "cy", 5))
        # Lip Lab chose its entry. Bo did not, so his best public one stands, though the other did better.
        self.revealed = table(("robust", "Lip Lab", 2), ("large", "bo", 3), ("steady", "cy", 4))
        assert self.board("Private") == self.revealed
        assert self.stranger.goto(TRACK + "?round=main&split=private").status == 403

    def the_references_are_corrected(self):
        self.upload_test_set("Lips v2", transcripts(0, CORRECTED))
        self.chair.goto(DESK + "settings/tracks/main/")
        choice = self.chair.get_by_label("Test set", exact=True)
        choice.select_option(choice.get_by_text("Lips v2").get_attribute("value"))
        press(self.chair, "Save")
        says(self.chair, "Nothing was changed.")
        self.chair.get_by_label("Re-score every entry").check()
        press(self.chair, "Save again")

        final = table(
            ("steady", "cy", CORRECTED - 4),
            ("large", "bo", CORRECTED - 3),
            ("robust", "Lip Lab", CORRECTED - 2),
        )
        assert wait_until(lambda: (shown := self.board("Private")) != self.revealed and shown) == final
        assert self.board("Private", "Version 1") == self.revealed
        self.stranger.goto(CHALLENGE)
        follow(self.stranger, "Results on the private split →")
        assert ranking(self.stranger) == final
        listed = json.loads(self.avb("cy", "board", "lips", "main", "--split", "private", "--json"))[
            "results"
        ]
        assert [(str(r["rank"]), r["name"], r["team"], f"{r['metrics']['wer']:.2f}") for r in listed] == final

    def the_audit_trail_tells_it_all(self):
        follow(self.chair, "Audit trail")
        for line in ("Approved abe.", "Trained on the test set.", "revealed", "test_set"):
            says(self.chair, line)

    def upload_test_set(self, name, references):
        splits = ("public", "private")
        rows = [
            {"id": id_, "text": text, "split": splits[int(id_[1:]) % 2]} for id_, text in references.items()
        ]
        write_manifest(self.folder / name, rows)
        self.chair.goto("/")
        follow(self.chair, "Organize")
        archive = shutil.make_archive(self.folder / "set", "zip", self.folder, name)
        self.chair.get_by_label("Archive").set_input_files(archive)
        fill_in(self.chair, {"Name": name})
        press(self.chair, "Upload")
        expect(self.chair.get_by_role("row").filter(has_text=name)).to_contain_text("10 public, 10 private")

    def save(self, answers):
        fill_in(self.chair, answers)
        press(self.chair, "Save")
        says(self.chair, "Saved.")

    def join(self, name):
        page = sign_up(self.browser, self.service, name)
        page.goto(TEAM)
        says(page, "For research only.")
        fill_in(page, {"I accept these terms": True, "Who are you?": f"{name} of Example University"})
        press(page, "Join")
        says(page, "The organizers have yet to approve you.")
        return page

    def make_token(self, page):
        page.goto("/accounts/tokens/")
        page.get_by_role("textbox").fill("laptop")
        press(page, "Create token")
        return page.locator("#new-token").inner_text()

    def avb(self, user, *arguments, **options):
        environment = {"AVB_URL": self.service.url, "AVB_TOKEN": self.tokens[user]}
        return self.service.run("avb", *arguments, environment=environment, **options).stdout

    def write_entry(self, name, **errors):
        (path := self.folder / f"{name}.tsv").write_bytes(as_tsv(transcripts(**errors)))
        return path

    def submit_with_avb(self, user, name, **errors):
        path = self.write_entry(name, **errors)
        return json.loads(self.avb(user, "submit", "lips", "main", path, "--name", name, "--wait", "--json"))

    def submit_in_browser(self, page, name, **errors):
        page.goto(TRACK + "submit/")
        page.get_by_label("Transcripts").set_input_files(self.write_entry(name, **errors))
        fill_in(page, {"System name": name})
        press(page, "Submit for scoring")
        # Sooner than the page, which asks once a second.
        wait_until(lambda: page.reload() and page.inner_text("#status") == "Scored", pause=0.1)

    def board(self, *views):
        """As a stranger finds it."""
        self.stranger.goto(TRACK)
        follow(self.stranger, *views)
        return ranking(self.stranger)
