"""The addresses of the database and the broker, and what the libraries would make of them."""

import runpy
import ssl

import pytest
from django.db import connection, transaction

from evaluator.messages import Refusal
from leaderboard import broker
from leaderboard.installation import check_addresses, migrator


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


def test_a_certificate_is_checked_and_another_applications_broker_is_ignored(settings, monkeypatch):
    settings.REDIS_URL = "rediss://ours.invalid/0"
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://theirs.invalid/0")
    monkeypatch.setattr("celery.Celery.set_current", lambda _: None)
    unopened = runpy.run_path(broker.__file__)["app"].connection_for_read()
    assert (unopened.hostname, unopened.ssl) == ("ours.invalid", {"ssl_cert_reqs": ssl.CERT_REQUIRED})
