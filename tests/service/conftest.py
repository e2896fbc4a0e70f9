import pytest
from django.core.cache import caches

from leaderboard import broker
from leaderboard.challenges.testsets import load_split, load_whole
from leaderboard.files.ownership import take_storage
from tests.service.scene import Entrant, Scene


@pytest.fixture
def scene(transactional_db, tmp_path, settings):
    broker.prepare()
    settings.MEDIA_ROOT = tmp_path / "files"
    take_storage()
    load_split.cache_clear()
    load_whole.cache_clear()
    for cache in caches.all():
        cache.clear()
    return Scene(tmp_path)


@pytest.fixture
def chair(scene):
    return Entrant("chair", is_organizer=True)
