"""The catalog against today's source, and Chinese wherever a person reads. `./run translate` updates it."""

import re
import shutil
import subprocess

import polib
import pytest
from django.core import mail
from django.core.management import call_command

from leaderboard.accounts.models import User
from leaderboard.mail.outbox import send_due
from tests.service.scene import OPEN_ROUND, TEAM, TRACK, Entrant, hypotheses, work
from tests.support.audio import output_files, write_audio_set
from tests.support.data import ROOT
from tests.support.formats import zipped
from tests.support.mixtures import clips

CATALOG = ROOT / "leaderboard/locale/zh_Hans/LC_MESSAGES/django.po"
SOURCES = ("avboard", "evaluator", "leaderboard", "templates", "workers")
CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9"}
# What a translation must keep: placeholders of Python and of the pages' scripts, tags, commands and options.
VERBATIM = re.compile(r"%\(\w+\)s|%[s%]|\{\w+\}|</?\w+>|`[^`]+`|--[a-z-]+")

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="GNU gettext is not installed")


def keys(entries):
    return {(entry.msgctxt, entry.msgid, entry.msgid_plural) for entry in entries}


def translations(entries):
    return {(entry.msgctxt, entry.msgid): entry.msgstr_plural or entry.msgstr for entry in entries}


@needs_gettext
def test_the_catalog_translates_exactly_the_strings_in_the_source(tmp_path, monkeypatch, settings):
    for folder in SOURCES:
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("locale", "__pycache__")
        )
    settings.LOCALE_PATHS = [tmp_path / "locale"]
    monkeypatch.chdir(tmp_path)
    call_command("makemessages", locale=["zh_Hans"], verbosity=0)
    marked = keys(polib.pofile(tmp_path / "locale/zh_Hans/LC_MESSAGES/django.po"))
    catalog = polib.pofile(CATALOG)
    assert marked - keys(catalog.translated_entries()) == set(), "Missing, empty or fuzzy"
    assert keys(catalog) - marked == set(), "No longer in the source"


def test_translations_keep_their_placeholders():
    for entry in polib.pofile(CATALOG):
        english, chinese = entry.msgid_plural or entry.msgid, entry.msgstr_plural.get(0, entry.msgstr)
        assert set(VERBATIM.findall(chinese)) == set(VERBATIM.findall(english)), english
        # A refusal is formatted even when it has no values, so a new percent sign would break it.
        assert "%" not in VERBATIM.sub("", chinese) or re.search("%|percent", english, re.I), english


@needs_gettext
def test_the_compiled_catalog_is_up_to_date(tmp_path):
    subprocess.run(["msgfmt", "--check-format", "-o", tmp_path / "django.mo", CATALOG], check=True)
    fresh, shipped = (polib.mofile(str(folder / "django.mo")) for folder in (tmp_path, CATALOG.parent))
    assert translations(shipped) == translations(fresh)


def test_a_page_comes_in_the_browsers_language(scene, client):
    scene.apply(top='title = { en = "Lip reading", zh = "唇语识别" }')
    Entrant("lab").enter(hypotheses())
    page = client.get(TRACK, headers=CHINESE).text
    assert all(text in page for text in ('<html lang="zh-hans">', "唇语识别", "按词错误率排名", "1 支队伍"))
    assert "Ranked by word error rate" in client.get(TRACK).text


def test_the_api_refuses_in_chinese_with_the_same_code(scene):
    scene.apply()
    lab = Entrant("lab")
    english = lab.send(hypotheses(count=9)).json()
    lab.defaults["HTTP_ACCEPT_LANGUAGE"] = "zh-CN"
    chinese = lab.send(hypotheses(count=9)).json()
    assert chinese["code"] == english["code"]
    assert '缺少 10 条语句中的 1 条："public9"。运行可能提前中止' in chinese["detail"]


def test_a_workers_refusal_is_stored_once_and_read_in_either_language(scene):
    write_audio_set(scene.folder / "set", made := list(clips(2, (1, 1), seed=1)))
    scene.apply(
        protocol="realssa-sim", track='groups = ["speaker"]', rounds=OPEN_ROUND + "metrics = ['si_snri']"
    )
    work()
    lab = Entrant("lab")
    rejected = lab.enter(zipped(output_files([made[0].target])))
    assert rejected["status"] == "rejected"
    assert "lacks 1 of the 2 utterances" in rejected["message"]
    for path in (f"/api/v1/submissions/{rejected['id']}/", f"/submissions/{rejected['id']}/"):
        assert "缺少 2 条语句中的 1 条" in lab.get(path, headers=CHINESE).text


def test_mail_comes_in_the_readers_language_and_not_the_senders(scene, settings):
    settings.SENDS_MAIL, settings.PUBLIC_URL = True, "http://testserver"
    scene.apply()
    lab, wang = Entrant("lab"), Entrant("wang")
    User.objects.filter(username="wang").update(email="wang@example.org")
    wang.post("/language/", {"language": "zh-hans"})
    assert "Invited" in lab.act(TEAM, "invite", username="wang")
    send_due()
    [letter] = mail.outbox
    assert "队伍“lab”邀请你加入。" in letter.body


def test_the_language_button_outlasts_the_page_and_overrides_the_browser(scene, client):
    assert 'name="language" value="zh-hans"' in client.get("/").text
    reply = client.post("/language/", {"language": "zh-hans", "next": "/accounts/login/"})
    assert reply.url == "/accounts/login/"
    assert reply.cookies["django_language"]["max-age"] >= 30 * 24 * 3600
    page = client.get("/", headers={"Accept-Language": "en"}).text
    assert "暂无挑战赛" in page
    assert 'name="language" value="en"' in page
    client.post("/language/", {"language": "en"})
    assert "No challenges yet" in client.get("/", headers=CHINESE).text
