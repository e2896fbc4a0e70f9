"""Board pages and the API over HTTP, with 100 and with 2,000 teams, all really scored."""

from collections.abc import Iterator
from functools import partial

from benchmarks.corpora import LIBRISPEECH, Corpus, damaged
from benchmarks.measuring import Row, medians, seconds, show, within
from benchmarks.stacks import CHALLENGE, service, stacks_at_hand
from tests.support.data import ROOT, as_tsv
from tests.support.installation import Installation, wait_until

UTTERANCES = 766
FEW, MANY = 100, 2000
BOARD = f"challenges/{CHALLENGE}/tracks/main/"
TARGET_SECONDS = 0.025
TARGET_GROWTH = 1.5


def boards() -> Iterator[Row]:
    corpus = damaged(LIBRISPEECH, UTTERANCES, 0, " ")
    for stack in stacks_at_hand():
        with service(stack, corpus) as small:
            _fill(small, FEW)
            # It shares the other's Redis, so its workers must not take the other's messages.
            small.server.terminate()
            small.server.wait()
            small.serve("--no-workers")
            with service(stack, corpus) as large:
                _fill(large, MANY)
                yield from _compare(small, large, corpus.speakers[0], stack)
                yield from _after_a_new_leader(large, corpus, stack)


def _fill(site: Installation, teams: int) -> None:
    site.run("python", "-m", "benchmarks.fill_board", UTTERANCES, teams, cwd=ROOT)
    wait_until(partial(_has_teams, site, teams), seconds=600, pause=1)


def _compare(small: Installation, large: Installation, speaker: str, stack: str) -> Iterator[Row]:
    paths = {
        "page": BOARD,
        "last page": BOARD + "?page={last}",
        "page of one speaker": f"{BOARD}?speaker={speaker}",
        "page sorted by another column": BOARD + "?sort=-deletions",
        "page with a filter": BOARD + "?entry_kind=outputs",
        "API": f"api/v1/{BOARD}board/",
    }
    for name, path in paths.items():
        fetches = (
            partial(_fetch, site, path.format(last=teams // 50))
            for site, teams in ((small, FEW), (large, MANY))
        )
        few, many = medians(*fetches, runs=101)
        yield Row(
            f"Board {name}, 2,000 teams, {stack}",
            f"{show(many)}, {many / few:.2f}× the time at 100",
            f"25 ms, {TARGET_GROWTH}×",
            many <= TARGET_SECONDS and many / few <= TARGET_GROWTH,
        )


def _after_a_new_leader(site: Installation, corpus: Corpus, stack: str) -> Iterator[Row]:
    token = site.add_user("newcomer")
    took = seconds(
        lambda: site.wait_for(site.upload(CHALLENGE, token, as_tsv(corpus.by_id)).json()["id"], token)
    )
    yield Row(f"A new leader among 2,000 teams, from upload to score, {stack}", show(took))
    yield within(
        f"The first page after it, with every mark tested anew, {stack}",
        seconds(partial(_fetch, site, BOARD)),
        TARGET_SECONDS,
    )
    yield Row(f"Its CSV, {stack}", show(medians(partial(_fetch, site, BOARD + "export.csv"))[0]))
    yield Row(f"Its page of charts, {stack}", show(medians(partial(_fetch, site, BOARD + "charts/"))[0]))


def _has_teams(site: Installation, teams: int) -> bool:
    return bool(site.api(BOARD + "board/").json()["count"] == teams)


def _fetch(site: Installation, path: str) -> None:
    site.http.get(f"{site.url}/{path}").raise_for_status()
