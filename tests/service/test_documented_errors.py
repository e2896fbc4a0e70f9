import re

from tests.support.data import ROOT

# The code that answers an entrant's requests. What only workers or organizers reach is left out.
ANSWERING = (
    "evaluator/readers/transcripts/*.py",
    *(f"evaluator/readers/{name}.py" for name in ("archives", "ids", "steps", "text", "uploads")),
    *(f"leaderboard/{app}/*.py" for app in ("api", "boards", "exports", "inputs", "submissions", "uploads")),
    *(f"leaderboard/{name}.py" for name in ("files/bucket", "files/copies", "monitoring/errors")),
)
REFUSAL = re.compile(r'\b(?:Refusal|Forbidden|OverQuota|TooOften|Unavailable)\(\s*"(\w+)"')


def test_the_manual_lists_the_apis_error_codes():
    sources = [path.read_text("utf-8") for pattern in ANSWERING for path in ROOT.glob(pattern)]
    codes = set(REFUSAL.findall("".join(sources)))
    assert codes >= {"no_file", "no_storage"}
    assert codes - set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text("utf-8"))) == set()
