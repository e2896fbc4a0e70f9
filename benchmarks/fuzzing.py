"""Schemathesis against the API, with a token and real objects, so that it gets past 401 and 404."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import hypothesis
import schemathesis
import tomli_w
from requests import Session

from benchmarks.measuring import Row
from benchmarks.stacks import stacks_at_hand
from tests.support.audio_uploads import checksum, fingerprint, write_noise_set
from tests.support.data import as_tsv
from tests.support.formats import zipped
from tests.support.installation import installed

EXAMPLES = 150
PARTS = ("path_parameters", "query", "body", "media_type")
# These change the real objects or use them up, and so go last.
LAST = ("PUT", "uploads/{id}/submit", "DELETE", "withdraw")
MANIFEST = [{"id": f"u{n}", "speaker": f"s{n // 5}", "text": "yes"} for n in range(40)]
TRANSCRIPTS = as_tsv({row["id"]: "no" for row in MANIFEST})
TRACKS = {"text": "lrs2-id", "steps": "cdsd-tta", "audio": "realssa-sim"}
DEFINITION = {
    "title": "Title",
    "max_team_size": 5,
    "pages": [{"slug": "rules", "title": "Rules", "text": "None"}],
    "tracks": [
        {"slug": slug, "protocol": protocol, "test_set": "audio" if slug == "audio" else "text"}
        | {"min_group_size": 5}
        for slug, protocol in TRACKS.items()
    ],
    "rounds": [{"slug": "dev", "opens": "2020-01-01T00:00:00Z", "submissions_per_day": 10_000}],
}
# What databases and parsers trip over, and a schema's generator seldom gives.
HOSTILE: list[Any] = [
    *(
        "\0",
        "a\0b",
        "\ud800",
        "²",
        "-1",
        "9" * 5000,
        "x" * 3000,
        "\n",
        "%s",
        "nan",
        "",
        "0001-01-01T00:00:00+14:00",
    ),
    *(-(2**63) - 1, 2**31, 2**63, 10**30, 1e308, None, [], {}, [[]], {"\0": "\0"}),
]


@dataclass
class Findings:
    statuses: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    faults: list[str] = field(default_factory=list)

    @property
    def shut_out_of(self) -> list[str]:
        return [operation for operation, seen in self.statuses.items() if seen.keys() <= {401, 404, 429}]


def server_errors() -> Iterator[Row]:
    unlimited = {f"AVBOARD_RATE_{action}": "off" for action in ("UPLOAD", "CHECK")}
    for stack in stacks_at_hand():
        with TemporaryDirectory() as scratch, installed(Path(scratch), stack, **unlimited) as site:
            token = site.run("avboard", "user", "add", "chair", "--organizer").stdout.split()[-1]
            site.serve()
            real = furnish(site.url, token, site.folder, lambda id_: site.wait_for(id_, token))  # noqa: B023
            found = fuzz(site.url, token, real, EXAMPLES)
            count = sum(seen.total() for seen in found.statuses.values())
            yield Row(
                f"Schemathesis, {count:,} requests to {len(found.statuses)} operations, {stack}",
                "; ".join([f"{len(found.faults)} server errors", *found.faults[:5], *found.shut_out_of]),
                "none",
                not (found.faults or found.shut_out_of),
            )


def furnish(url: str, token: str, folder: Path, score: Callable[[int], object]) -> dict[str, list[Any]]:
    """Makes a challenge with entries, and gives values that the API takes, by the parameter's name."""
    audio = write_noise_set(folder / "noise")
    sets = {
        "text": "".join(json.dumps(row) + "\n" for row in MANIFEST).encode(),
        "audio": zipped({path.name: path.read_bytes() for path in audio.iterdir()}),
    }
    with httpx.Client(base_url=f"{url}/api/v1/", headers=_authorization(token), timeout=60) as api:

        def post(path: str, **body: Any) -> Any:
            return api.post(path, **body).raise_for_status().json()

        for name, content in sets.items():
            post(
                "assets/",
                files={"file": ("manifest.jsonl" if name == "text" else "a.zip", content)},
                data={"name": name},
            )
        api.put("challenges/c/definition/", content=tomli_w.dumps(DEFINITION)).raise_for_status()
        track = "challenges/c/tracks/text/"
        ids = [post(track + "submissions/", files={"file": ("a.tsv", TRANSCRIPTS)})["id"] for _ in range(3)]
        for id_ in ids:
            score(id_)
        file = {"file_name": "a.tsv", "size": len(TRANSCRIPTS), "fingerprint": fingerprint(TRANSCRIPTS)}
        upload = post(track + "uploads/", json=file)["id"]
    return {name: [value] for name, value in file.items()} | {
        **dict.fromkeys(("id", "a", "b", "entry"), ids),
        **{name: [1] for name in ("page", "page_size", "version")},
        **{name: ["wer"] for name in ("metric", "sort", "column")},
        "upload": [upload],
        "challenge": ["c"],
        "track": ["text", *TRACKS],
        "round": ["dev"],
        "split": ["public"],
        "suffix": ["csv", "json", "tex"],
        "offset": [0],
        "sha256": [checksum(TRANSCRIPTS)],
        "file": [TRANSCRIPTS, TRANSCRIPTS, sets["audio"]],
        "name": ["A name"],
    }


def fuzz(url: str, token: str, real: dict[str, list[Any]], examples: int, seed: int = 0) -> Findings:
    schema, found, rng = schemathesis.openapi.from_url(f"{url}/api/schema/"), Findings(), Random(seed)
    operations = [result.ok() for result in schema.get_all_operations()]  # type: ignore[union-attr]
    operations.sort(key=lambda each: [words in each.label for words in reversed(LAST)])
    with Session() as session:
        session.trust_env = False
        for operation in operations:
            for case in _cases(operation, examples, seed):
                _blend(case, real, rng)
                response = case.call(headers=_authorization(token), session=session, timeout=60)
                found.statuses[operation.label][response.status_code] += 1
                if response.status_code >= 500:
                    sent = (case.path_parameters, case.query, case.body)
                    found.faults.append(f"{operation.label} with {sent!a:.600}")
    return found


def _cases(operation: Any, examples: int, seed: int) -> list[Any]:
    """Some that fit the schema, and some that break it."""
    cases: list[Any] = []
    modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of(modes))
    def collect(case: Any) -> None:
        # A plain copy, which Schemathesis neither validates again nor sends without the token.
        cases.append(operation.Case(**{part: getattr(case, part) for part in PARTS}))

    collect()
    return cases


def _blend(case: Any, real: dict[str, list[Any]], rng: Random) -> None:
    """Most values become real ones, and now and then one becomes hostile."""
    if "/uploads/" in case.path:
        real = real | {"id": real["upload"]}
    if case.operation.label.startswith("PUT") and rng.random() < 0.8:
        is_chunk = "/uploads/" in case.path
        case.body = TRANSCRIPTS if is_chunk else _spoilt(DEFINITION, rng)
        case.media_type = "application/octet-stream" if is_chunk else "application/json"
    for values, share in ((case.path_parameters, 0.95), (case.query, 0.7), (case.body, 0.7)):
        for name in list(values) if isinstance(values, dict) else ():
            if name in real and rng.random() < share:
                values[name] = rng.choice(real[name])
    if rng.random() < 0.5 and case.query:
        case.query[rng.choice(sorted(case.query))] = _encodable(rng.choice(HOSTILE))
    elif rng.random() < 0.5 and isinstance(case.body, dict) and case.body:
        if case.media_type == "application/json":
            case.body = _spoilt(case.body, rng)
        else:
            case.body[rng.choice(sorted(case.body))] = _encodable(rng.choice(HOSTILE))


def _spoilt(value: Any, rng: Random) -> Any:
    """A copy with one hostile value somewhere inside."""
    if not (value and isinstance(value, dict | list)):
        return rng.choice(HOSTILE)
    copy, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = _spoilt(value[key], rng)
    return copy


def _encodable(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def _authorization(token: str) -> dict[str, str]:
    return {"Authorization": f"Token {token}"}
