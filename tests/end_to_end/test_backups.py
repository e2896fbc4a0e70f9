"""`avboard backup`, `restore` and `doctor`, where things are not as they should be."""

import json
import shutil

import pytest

from tests.support.data import write_manifest
from tests.support.installation import installed
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """With two uploads that wait, and a backup."""
    # An address would lose part of this name.
    (folder := tmp_path_factory.mktemp("old") / "a;b?c%20d").mkdir()
    with installed(folder) as site:
        site.add_challenge("c", write_manifest(site.folder / "set", [{"id": "a", "text": "one two"}]))
        site.serve("--no-workers")
        site.token = site.add_user("实验室")
        for text in (b"a one", b"a one two"):
            site.upload("c", site.token, text)
        assert "Files: 4, of which 4" in site.run("avboard", "backup", site.folder / "backup").stdout
        yield site


def rows(site):
    tables = ("accounts_user", "accounts_token", "challenges_challenge", "submissions_submission")
    return [site.query(f"SELECT * FROM {table}") for table in tables]


def test_a_second_backup_copies_nothing_again_and_an_older_versions_restores_to_the_last_digit(old, tmp_path):
    manage = ("python", "-m", "django", "migrate", "account")
    settings = {"DJANGO_SETTINGS_MODULE": "leaderboard.settings"}
    old.run(*manage, "0005", environment=settings)
    assert "of which 0" in old.run("avboard", "backup", old.folder / "backup").stdout
    old.run(*manage, environment=settings)
    assert (old.folder / "backup").stat().st_mode & 0o77 == 0
    with installed(tmp_path) as new:
        new.run(*manage[:-1], environment=settings)
        new.run("avboard", "restore", old.folder / "backup")
        assert rows(new) == rows(old)
        applied = "SELECT app, name FROM django_migrations ORDER BY app, name"
        assert new.query(applied) == old.query(applied)
        assert "never overwrites" in new.run("avboard", "restore", old.folder / "backup", status=1).stderr


def test_damage_is_named_and_the_rest_is_restored(old, tmp_path):
    old.run("avboard", "backup", backup := tmp_path / "backup")
    [snapshot], (damaged, whole) = backup.glob("snapshots/*"), backup.glob("files/uploads/*")
    damaged.write_bytes(bytes(damaged.stat().st_size))
    (cut := snapshot.with_name("9999.zip")).write_bytes(snapshot.read_bytes()[:-100])
    with installed(tmp_path) as new:
        assert f'"{cut.name}" is damaged' in new.run("avboard", "restore", backup, status=1).stderr
        assert damaged.name in new.run("avboard", "restore", snapshot, status=1).stderr
        assert [path.name for path in tmp_path.glob("data/files/uploads/*")] == [whole.name]
        assert rows(new) == rows(old)
        assert damaged.name in new.run("avboard", "doctor", status=1).stdout
        (stored := tmp_path / "data/files/uploads" / whole.name).write_bytes(bytes(stored.stat().st_size))
        refused = new.run("avboard", "backup", tmp_path / "again", status=1).stderr
        assert (damaged.name in refused, whole.name in refused) == (True, True)
        assert list(tmp_path.glob("again/files/uploads/*")) == []
        assert "of which 2" in new.run("avboard", "restore", "--files-only", old.folder / "backup").stdout
        assert {path.read_bytes() for path in stored.parent.iterdir()} == {b"a one", b"a one two"}


def test_files_serve_one_database_until_another_takes_them_over(old, tmp_path):
    shutil.copytree(old.folder / "data/files", tmp_path / "data/files")
    with installed(tmp_path) as new:
        assert "belong to another database" in new.run("avboard", "user", "add", "x", status=1).stderr
        assert "--take-over" in new.run("avboard", "restore", old.folder / "backup", status=1).stderr
        assert "of which 0" in new.run("avboard", "restore", "--take-over", old.folder / "backup").stdout
        new.add_user("x")


def test_a_wrong_folder_is_refused(old, tmp_path):
    assert "other things" in old.run("avboard", "backup", old.folder, status=1).stderr
    with installed(tmp_path) as empty:
        assert "no installation" in empty.run("avboard", "backup", tmp_path / "b", status=1).stderr
        assert "no finished backup" in empty.run("avboard", "restore", tmp_path, status=1).stderr


def test_the_doctor_gives_a_remedy_for_each_fault(old):
    def errors(**settings):
        found = json.loads(old.run("avboard", "doctor", "--json", environment=settings, status=1).stdout)
        return {each["subject"]: each["detail"] for each in found if each["level"] == "error"}

    assert errors() == {
        "Workers": "The queue short has none, and 2 jobs wait. Run: avboard worker --queue short"
    }
    assert "AVBOARD_MAX_AUDIO_MB" in errors(AVBOARD_MAX_AUDIO_MB="ten")["Settings"]
    assert "DATABASE_URL must look like" in errors(DATABASE_URL="localhost/avboard")["Settings"]
    closed = f"127.0.0.1:{free_port()}"
    found = errors(
        DATABASE_URL=f"postgres://a:hunter2@{closed}/a",
        REDIS_URL=f"redis://:hunter2@{closed}/0",
        EMAIL_URL=f"smtp://{closed}",
        AVBOARD_PUBLIC_URL="https://board.example.org",
        AVBOARD_MIN_FREE_MB="1000000000",
        AVBOARD_BUCKET="avboard",
        AWS_ENDPOINT_URL=f"http://{closed}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_PROFILE="absent",
    )
    remedies = {
        "Database": "DATABASE_URL",
        "Broker": "REDIS_URL",
        "Storage": "AVBOARD_BUCKET",
        "Mail": "EMAIL_URL",
        "Disk": "AVBOARD_MIN_FREE_MB",
    }
    assert {subject: remedies[subject] in detail for subject, detail in found.items()} == dict.fromkeys(
        remedies, True
    )
    assert "hunter2" not in str(found)
