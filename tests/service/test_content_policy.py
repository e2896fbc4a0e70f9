"""Every kind of page works in a real browser under the content security policy."""

import shutil

from django.db import connection
from playwright.sync_api import expect

from tests.end_to_end.conftest import browser  # noqa: F401
from tests.service.scene import DESK, ORGANIZED, TRACK, work
from tests.support.audio_uploads import QUICK_ROUND, write_noise_set

RECORDER = """addEventListener("securitypolicyviolation",
    (event) => violated(`${event.violatedDirective} at ${event.documentURI}`))"""
DURATION = """sound => sound.duration
    || new Promise(done => sound.onerror = sound.onloadedmetadata = () => done(sound.duration))"""
ALIGNED_TABLE = '[[pages]]\nslug = "rules"\ntitle = "Rules"\ntext = "| a |\\n|--:|\\n| 1 |"\n'


def test_no_page_violates_the_policy_and_an_injected_script_does(
    scene,
    chair,
    live_server,
    browser,  # noqa: F811
    monkeypatch,
):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread.
    write_noise_set(scene.folder / "set", 5, outputs=scene.folder / "out")
    archive = shutil.make_archive(scene.folder / "out", "zip", scene.folder / "out")
    scene.apply(None, ORGANIZED, "references_visible = true", QUICK_ROUND + ALIGNED_TABLE, "realssa-sim")
    context, violations = browser.new_context(base_url=live_server.url), []
    context.add_cookies(
        [{"name": "sessionid", "value": chair.cookies["sessionid"].value, "url": live_server.url}]
    )
    context.expose_function("violated", lambda text: violations.append(text))
    context.add_init_script(RECORDER)
    page = context.new_page()
    page.on("pageerror", lambda error: violations.append(str(error)))

    def visit(path):
        reply = page.goto(path)
        assert reply.status == (404 if path == "/missing/" else 200), path
        assert "script-src 'self';" in reply.headers["content-security-policy"] + ";"

    visit(TRACK + "submit/")
    page.locator("[type=file]").set_input_files(archive)
    with page.expect_request(lambda request: request.method == "PUT"):
        page.get_by_role("button", name="Submit for scoring").click()
    page.wait_for_url("**/submissions/*/")
    work()
    connection.close()  # The event loop has one of its own.
    expect(page.locator("#status")).to_contain_text("Scored", timeout=60_000)
    entry = page.url.removeprefix(live_server.url)

    visit(entry + "analysis/")
    assert page.locator("audio").first.evaluate(DURATION) == 1
    assert page.locator(".players img").first.evaluate("image => image.naturalWidth")
    visit(TRACK + "charts/")
    chart = page.locator(".charts img").first
    assert chart.evaluate("image => image.naturalWidth")
    page.goto(chart.get_attribute("src"))
    visit("/challenges/c/pages/rules/")
    expect(page.locator("td")).to_have_css("text-align", "right")
    visit("/api/docs/")
    page.get_by_text("List the challenges").click()
    for button in ("Try it out", "Execute"):
        page.get_by_role("button", name=button).click()
    expect(page.locator(".live-responses-table")).to_contain_text("realssa-sim")
    for path in (
        *(TRACK, TRACK + "export/", entry.replace("submissions", "results"), "/accounts/tokens/"),
        *(DESK, DESK + "submissions/", DESK + "settings/rounds/dev/", "/organize/", "/missing/", "/"),
    ):
        visit(path)
    page.evaluate("violated('the end')")
    assert violations == ["the end"]

    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    page.evaluate("new Promise(done => setTimeout(done, 100))")
    assert page.evaluate("typeof ran") == "undefined"
    assert violations[1].startswith("script-src")
