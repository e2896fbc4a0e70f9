"""How often the sign-flip test errs, and how long a comparison takes."""

from collections.abc import Iterator
from functools import partial

from benchmarks.corpora import LIBRISPEECH, damaged
from benchmarks.measuring import Row, medians, seconds, show, within
from benchmarks.stacks import CHALLENGE, service
from tests.support import trials
from tests.support.data import as_tsv, write_manifest, write_tsv
from tests.support.installation import Installation

UTTERANCES = 9169
TARGET_SECONDS = 0.2


def error_rates() -> Iterator[Row]:
    for spread in (0, 2, 5):
        rate = trials.false_positives(spread)
        yield Row(f"False positives, normal effects of {spread} points", f"{rate:.2f}%", "6%", rate <= 6)
    for spread in (2, 5):
        yield Row(
            f"False positives, skewed effects of {spread} points",
            f"{trials.false_positives(spread, True):.2f}%",
        )
    covered, width = trials.coverage()
    yield Row(
        "Coverage, published speakers", f"{covered:.2f}%, {width:.1f} points wide", "93%", covered >= 93
    )
    yield Row("Coverage, skewed speakers", "{:.2f}%, {:.1f} points wide".format(*trials.coverage(True)))


def timing() -> Iterator[Row]:
    first, second = (damaged(LIBRISPEECH, UTTERANCES, share, " ") for share in (0.3, 0.31))
    with service("embedded", first) as site:
        unlabelled = [
            {"id": id_, "text": text} for id_, text in zip(first.by_id, first.references, strict=True)
        ]
        site.add_challenge("unlabelled", write_manifest(site.folder / "unlabelled", unlabelled))
        tokens = [site.add_user(name) for name in ("ann", "bob")]
        for challenge, units in ((CHALLENGE, "33 speakers"), ("unlabelled", "no speaker labels")):
            a, b = (
                site.wait_for(site.upload(challenge, token, as_tsv(each.by_id)).json()["id"], token)["id"]
                for token, each in zip(tokens, (first, second), strict=True)
            )
            for name, path in (("API", f"api/v1/compare/?a={a}&b={b}"), ("page", f"compare/?entry={a},{b}")):
                cold = seconds(fetch := partial(_fetch, site, path))
                yield within(
                    f"Comparison {name}, {units} (first: {show(cold)})",
                    medians(fetch, runs=11)[0],
                    TARGET_SECONDS,
                )
        files = [write_tsv(site.folder / f"{n}.tsv", each.by_id) for n, each in enumerate((first, second))]
        command = partial(site.run, "avboard", "compare", "lrs2-id", site.folder / "set", *files)
        yield Row("`avboard compare`, which scores both first", show(medians(command)[0]))


def _fetch(site: Installation, path: str) -> None:
    site.http.get(f"{site.url}/{path}").raise_for_status()
