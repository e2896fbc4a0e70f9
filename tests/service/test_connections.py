"""How an installation is reached: its addresses, its database and its data folder."""

import os
import runpy
import ssl
from unittest.mock import Mock

import pytest
from django.db import OperationalError, connection, transaction

from evaluator.messages import Refusal
from leaderboard import broker
from leaderboard.addresses import check_addresses
from leaderboard.backups.taking import take_backup
from leaderboard.installation import migrator
from leaderboard.locations import data_folder


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("DATABASE_URL", "postgresql://ann:p%2Fw@d@db.example.org:5433/avboard?sslmode=require"),
        ("DATABASE_URL", "postgres:///avboard"),
        ("DATABASE_URL", "postgres://ann@one:5432,[::1]:5432/avboard"),
        ("REDIS_URL", "redis://redis"),
        ("REDIS_URL", "rediss://:hunter2@redis:6380/12?ssl_ca_certs=/etc/ca.pem&ssl_check_hostname=false"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:8333/"),
    ],
)
def test_an_address_is_taken(monkeypatch, variable, address):
    monkeypatch.setenv(variable, address)
    check_addresses()


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("DATABASE_URL", "postgres://ann:hunter2/x@db/avboard"),
        ("DATABASE_URL", "postgres://ann:12/hunter2@db/avboard"),
        ("DATABASE_URL", "postgres://ann:hunter2@db"),
        ("REDIS_URL", "redis://:hunter2#@redis/0"),
        ("REDIS_URL", "redis://redis/avboard"),
        ("REDIS_URL", "redis://redis?db=1"),
        ("AWS_ENDPOINT_URL", "s3.example.org"),
    ],
)
def test_an_address_is_refused_without_its_password(monkeypatch, variable, address):
    monkeypatch.setenv(variable, address)
    with pytest.raises(Refusal, match=f"^{variable} must look like") as refusal:
        check_addresses()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.skipif(connection.vendor != "postgresql", reason="It needs Postgres")
def test_a_database_in_which_no_table_can_be_made_is_refused(db):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL search_path = nowhere")
        with pytest.raises(Refusal, match="createdb"):
            migrator()


@pytest.mark.skipif(os.geteuid() != 0, reason="It needs root")
def test_root_keeps_out_of_an_ordinary_users_installation(tmp_path, monkeypatch):
    monkeypatch.setenv("AVBOARD_DATA_DIR", str(tmp_path))
    (data_folder() / "files").mkdir()
    data_folder()
    os.chown(tmp_path / "files", 10001, 10001)
    with pytest.raises(Refusal, match="sudo -u '#10001'"):
        data_folder()


def test_a_backup_that_loses_its_database_says_so_in_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "leaderboard.backups.taking.reach_database", Mock(side_effect=OperationalError("gone"))
    )
    with pytest.raises(Refusal, match=r"^The database failed: gone\. Nothing was lost"):
        take_backup(tmp_path, print)


def test_a_certificate_is_checked_and_another_applications_broker_is_ignored(settings, monkeypatch):
    settings.REDIS_URL = "rediss://ours.invalid/0"
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://theirs.invalid/0")
    monkeypatch.setattr("celery.Celery.set_current", lambda _: None)
    unopened = runpy.run_path(broker.__file__)["app"].connection_for_read()
    assert (unopened.hostname, unopened.ssl) == ("ours.invalid", {"ssl_cert_reqs": ssl.CERT_REQUIRED})
