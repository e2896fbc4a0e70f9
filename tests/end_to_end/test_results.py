import csv

from playwright.sync_api import expect

from tests.end_to_end.visiting import follow, press
from tests.support.data import as_tsv, write_manifest
from tests.support.installation import installed

# How many of each speaker's five utterances a system gets wrong.
WRONG = {"=1+1": 1, "<b>": 2, "唇读": 3}


def test_sorting_comparing_charts_and_an_export_in_a_browser(browser, tmp_path):
    manifest = [{"id": f"u{n}", "speaker": f"s{n // 5}", "text": "yes"} for n in range(40)]
    with installed(tmp_path) as service:
        service.serve()
        service.add_challenge("c", write_manifest(tmp_path / "set", manifest))
        for name, wrong in WRONG.items():
            token = service.add_user(f"team{wrong}")
            heard = as_tsv({f"u{n}": "no" if n % 5 < wrong else "yes" for n in range(40)})
            sent = service.api(
                "challenges/c/tracks/main/submissions/",
                token,
                files={"file": ("hyp.tsv", heard)},
                data={"name": name},
            )
            service.wait_for(sent.json()["id"], token)

        page = browser.new_page(base_url=service.url, viewport={"width": 390, "height": 800})
        page.goto("/challenges/c/tracks/main/")
        score = page.locator("#board .lead").first
        score.evaluate("cell => scrollTo(0, cell.getBoundingClientRect().top - 100)")
        expect(score).to_have_text("20.00[20.00, 20.00]")
        expect(score).to_be_in_viewport(ratio=1)

        follow(page, "System")
        expect(page.locator("#board tbody th a")).to_have_text(["<b>", "=1+1", "唇读"])
        expect(page.locator("#board tbody .rank")).to_have_text(["2", "1", "3"])

        tick(page, "=1+1", "<b>")
        press(page, "Compare two ticked")
        expect(page.locator("#verdict")).to_contain_text("“=1+1” is better than “<b>” by 20.00")

        follow(page, "main", "Charts")
        drawn = page.locator(".charts img").evaluate_all("all => all.map(image => image.naturalWidth > 0)")
        assert drawn == [True, True]

        follow(page, "Ranking")
        tick(page, "=1+1", "唇读")
        press(page, "Export ticked")
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV for Excel").click()
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert [(row["name"], row["wer"]) for row in rows] == [("'=1+1", "20.0"), ("唇读", "60.0")]


def tick(page, *names):
    for name in names:
        page.get_by_role("checkbox", name=name).check()
