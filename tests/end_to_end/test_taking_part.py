"""`avb` runs in this process, which spares a start for each command. The server is real."""

import json
import shlex
import shutil
from functools import partial

import pytest
from typer.testing import CliRunner

from avboard_client.cli import app
from tests.support.data import ROOT
from tests.support.installation import wait_until

pytestmark = pytest.mark.ci_stack("postgres-redis")

ENGLISH = ROOT / "fixtures/demo-english"
CHALLENGE = """
slug = "{slug}"
{top}
[[tracks]]
slug = "main"
protocol = "lrs2-id"
test_set = "words"
inputs = ["audio"]
{track}
[[rounds]]
slug = "dev"
opens = 2020-01-01T00:00:00+08:00
{round}
"""
TERMS = '[[pages]]\nslug = "terms"\nfile = { en = "terms.md", zh = "terms.zh.md" }'


@pytest.fixture(scope="module")
def tokens(service):
    organizer = service.run("avboard", "user", "add", "chair", "--organizer").stdout.splitlines()[-1]
    return {"chair": organizer, "lab": service.add_user("lab")}


@pytest.fixture
def run_as(service, tokens, tmp_path, monkeypatch):
    def run(user, command, status=0, typed=None, locale="C"):
        environment = {"AVB_URL": service.url, "AVB_TOKEN": tokens[user], "LC_ALL": locale}
        monkeypatch.setattr("avboard_client.commands.common.is_interactive", lambda: typed is not None)
        done = CliRunner().invoke(app, shlex.split(command), typed, environment, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return run


@pytest.fixture
def avb(run_as):
    return partial(run_as, "lab")


@pytest.fixture
def apply(run_as, tmp_path):
    def run(slug, options="", status=0, top="", track="", round=""):
        (folder / "challenge.toml").write_text(CHALLENGE.format(slug=slug, top=top, track=track, round=round))
        return run_as("chair", f"apply organizer/challenge.toml {options}", status)

    (folder := tmp_path / "organizer").mkdir()
    (folder / "words").mkdir()
    (folder / "words/audio").symlink_to(ENGLISH / "audio")
    shutil.copy(ENGLISH / "manifest.jsonl", folder / "words")
    (folder / "terms.md").write_text("Share \x1b[8mnothing.")
    (folder / "terms.zh.md").write_text("请勿传播。", "gb18030")
    return run


def test_from_the_terms_to_a_withdrawal(apply, avb, tmp_path):
    apply("open", top=TERMS)
    assert "avb join open" in avb("download open main", 1).stderr
    assert not (tmp_path / "open-main").exists()
    unasked = avb("join open", 1)
    assert (unasked.stdout, "--accept-terms" in unasked.stderr) == ("Share nothing.\n\n", True)
    assert "请勿传播。" in avb("join open", 1, typed="n\n", locale="zh_CN.UTF-8").stdout
    assert "You can take part" in avb("join open", typed="y\n").stdout

    advice = avb("download open main").stdout.splitlines()[-1].split(maxsplit=1)[1]
    first = json.loads((tmp_path / "open-main/manifest.jsonl").read_text().splitlines()[0])
    assert (tmp_path / "open-main" / first["audio"]).read_bytes() == (ENGLISH / first["audio"]).read_bytes()
    assert json.loads(avb("download open main ids --round dev --no-media --json").stdout)["files"] == 2

    told = "--description Ours --link https://a.org --link https://b.org --training-data LRS2"
    entry = json.loads(avb(f"{advice} {told} --training-condition open --visibility anonymous --json").stdout)
    keys = ("status", "description", "links", "training_data", "training_condition", "visibility")
    expected = ["scored", "Ours", ["https://a.org", "https://b.org"], "LRS2", "open", "anonymous"]
    assert [entry[key] for key in keys] == expected

    id_ = entry["id"]
    assert "(final, anonymous)" in avb(f"edit {id_} --final --name Second").stdout
    assert "(final, anonymous)" in avb("status").stdout
    edited = json.loads(avb(f"edit {id_} --no-final --link '' --json").stdout)
    assert [edited[key] for key in ("final", "links", "name", "description")] == [False, [], "Second", "Ours"]

    assert "cannot be cancelled" in avb(f"cancel {id_}", 1).stderr
    assert "--yes" in avb(f"withdraw {id_}", 1).stderr
    assert "Second" in avb("board open main").stdout
    assert "withdrawn" in avb(f"withdraw {id_} --yes").stdout
    assert "Second" not in avb("board open main").stdout


def test_approval_is_awaited(apply, avb):
    apply("invited", top=f"approval = true\n{TERMS}")
    reply = json.loads(avb("join invited --accept-terms --note 'A lab' --json").stdout)
    assert reply["state"] == "awaiting_approval"
    assert "yet to approve" in avb("join invited").stdout


def test_a_blind_round_is_revealed_and_scored_again(apply, avb, tmp_path):
    apply("blind", round="blind = true")
    avb("download blind main inputs --no-media")
    id_ = json.loads(avb("submit blind main inputs/sample_submission.json --wait --json").stdout)["id"]
    assert "The round is blind" in avb(f"status {id_}").stdout

    revealed = "blind = true\nrevealed = true"
    assert "Unchanged" in apply("blind", round=revealed).stderr
    assert "Public Private" in " ".join(avb(f"status {id_}").stdout.split())

    manifest = tmp_path / "organizer/words/manifest.jsonl"
    manifest.write_text(manifest.read_text().replace("kettle", "cattle"))
    assert "Uploaded" in apply("blind", status=1, round=revealed).stderr
    apply("blind", "--rescore", round=revealed)
    wait_until(lambda: "version 2" in avb("board blind main").stdout)
    assert "version 1" in avb("board blind main --version 1").stdout


def test_archives_and_architectures_are_uploaded_and_faults_are_placed(apply, avb, tmp_path):
    folder = tmp_path / "organizer"
    shutil.make_archive(folder / "final", "zip", ROOT / "fixtures/demo-english")
    avb("init lrs2-id organizer/net")
    track = 'accepts = ["outputs", "bundles"]\nbundles.architectures.net = "net"'
    applied = json.loads(
        apply("own", "--json", track=track, round='tracks.main.test_set = "final.zip"').stdout
    )
    (main,), own = applied["tracks"], applied["rounds"][0]["tracks"]["main"]
    assert (main["test_set_name"], own["test_set_name"]) == ("words", "final")
    assert main["test_set"] == own["test_set"]
    assert main["bundles"]["architectures"]["net"].startswith("sha256:")

    for time in ("2030-01-01T00:00:00", "2030-01-01"):
        assert (
            "closes: Give a date, a time and a zone"
            in apply("own", status=1, round=f"closes = {time}").stderr
        )
    assert "bundles" in apply("own", status=1, track="bundles = 3").stderr
    assert "not valid TOML" in apply("own", status=1, top="=").stderr
    assert "terms.txt" in apply("own", status=1, top=TERMS.replace(".md", ".txt")).stderr
    apply("own", top="draft = true")
    assert "Only organizers" in avb("apply organizer/challenge.toml", 1).stderr
