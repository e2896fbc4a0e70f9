"""Five real systems, scored by a real worker."""

import json

from playwright.sync_api import expect

from tests.end_to_end.visiting import send_form, sign_up
from tests.support.data import SYSTEMS, counts, expected_counts


def expected_board(librispeech):
    ordered = sorted(SYSTEMS, key=lambda system: sum(expected_counts(librispeech, system)[:3]))
    return [(rank, system, expected_counts(librispeech, system)) for rank, system in enumerate(ordered, 1)]


def test_through_the_form(service, browser, librispeech):
    service.add_challenge("by-form", librispeech)
    for system in SYSTEMS:
        page = sign_up(browser, service, f"form-{system}")
        send_form(page, "by-form", librispeech / f"systems/{system}.tsv")
        *edits, words = expected_counts(librispeech, system)
        expect(page.locator(".figure")).to_have_text(f"{100 * sum(edits) / words:.2f}", timeout=30_000)

    page.get_by_role("link", name="on the board").click()
    page.wait_for_selector("#board")
    rows = [
        row.locator("td:not(.tick, .bar), th").all_inner_texts()
        for row in page.locator("#board tbody tr").all()
    ]
    shown = [(int(row[0]), row[1][:2], [int(cell.replace(",", "")) for cell in row[4:7]]) for row in rows]
    assert shown == [(rank, system, numbers[:3]) for rank, system, numbers in expected_board(librispeech)]


def test_through_avb(service, librispeech):
    service.add_challenge("by-avb", librispeech)
    for system in SYSTEMS:
        service.run("avb", "login", service.url, "--token", service.add_user(f"avb-{system}"))
        path = librispeech / f"systems/{system}.tsv"
        done = service.run("avb", "submit", "by-avb", "main", path, "--name", system, "--wait", "--json")
        assert counts(json.loads(done.stdout)["metrics"]) == expected_counts(librispeech, system)

    board = json.loads(service.run("avb", "board", "by-avb", "main", "--json").stdout)["results"]
    assert [(row["rank"], row["name"], counts(row["metrics"])) for row in board] == expected_board(
        librispeech
    )

    local = json.loads(service.run("avboard", "score", "lrs2-id", librispeech, path, "--json").stdout)
    served = json.loads(done.stdout)
    assert (served["metrics"], served["groups"]) == (local["metrics"], local["groups"])
