from functools import partial

import httpx
import pytest

LIMITED = {"code": "rate_limited", "detail": "Try again in 3 min."}
AWAY = {"code": "no_database", "detail": "The server cannot reach its database."}


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (httpx.Response(429, json=LIMITED), LIMITED["detail"]),
        (
            httpx.Response(429, html="<h1>Slow down</h1>"),
            "A proxy before https://avboard.invalid has had too many",
        ),
        (httpx.Response(503, json=AWAY), AWAY["detail"]),
    ],
)
def test_a_rate_limit_or_an_outage_is_explained(avb, server, monkeypatch, reply, told):
    monkeypatch.setattr(
        httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(lambda _: reply))
    )
    result = avb("board", "c", "t")
    assert result.exit_code == 1 and told in result.stderr
