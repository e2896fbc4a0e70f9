import io
import re

import pytest
from django.core.management import call_command

from leaderboard import demo
from leaderboard.submissions.models import Shard, Submission
from tests.support.data import ROOT, read_manifest
from tests.support.judges import small_judges
from workers.reaper import sweep
from workers.tasks import work_on_next

pytestmark = pytest.mark.usefixtures("scene")


def test_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run", stdout=(out := io.StringIO()))
    assert "No changes detected" in out.getvalue()


def test_the_openapi_document_is_valid_and_its_page_loads_nothing_from_elsewhere(client):
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=(out := io.StringIO()))
    assert "/api/v1/challenges/{challenge}/tracks/{track}/submissions/" in out.getvalue()
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/api/docs/").text)
    assert assets
    assert all(url.startswith("/static/") and client.get(url).status_code == 200 for url in assets)


def test_the_demo_fills_its_boards_once_and_says_what_it_is(client):
    small_judges()
    first = demo.load_demo()
    while not demo.is_scored():
        for shard in Shard.objects.filter(state="queued", priority=0)[:1]:
            work_on_next(shard.queue)
        sweep()
    entries = Submission.objects.count()
    assert demo.load_demo().password != first.password
    assert (Submission.objects.filter(status="scored").count(), demo.is_scored()) == (entries, True)
    assert Submission.objects.count() == entries
    for track in ("english", "mandarin", "mixtures", "recordings"):
        assert client.get(f"/api/v1/challenges/demo/tracks/{track}/board/").json()["count"] >= 3
        assert "Demo data" in client.get(f"/challenges/demo/tracks/{track}/").text
    for track in ("english", "mandarin"):
        assert (
            len({utterance["speaker"] for utterance in read_manifest(ROOT / f"fixtures/demo-{track}")}) >= 6
        )
    assert sum(path.stat().st_size for path in (ROOT / "fixtures").rglob("*")) < 8_000_000
