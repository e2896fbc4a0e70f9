"""Compares two entries, as far as the viewer may know both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from django.contrib.auth.models import AnonymousUser
from django.utils.translation import gettext_noop

from evaluator.basis import Basis, require_alike
from evaluator.comparing import Comparison, compare_results
from evaluator.messages import Refusal, quote
from evaluator.protocols.base import Metric
from evaluator.results import Results
from evaluator.testset import PUBLIC
from leaderboard.accounts.models import User
from leaderboard.boards.publishing import results_of
from leaderboard.boards.visibility import why_no_statistics
from leaderboard.refusals import Forbidden
from leaderboard.submissions.outcomes import Outcome, find_result


@dataclass(frozen=True)
class Compared:
    a: Outcome
    b: Outcome
    split: str
    # Those that could be compared.
    metrics: list[Metric]
    comparison: Comparison


def compare_entries(
    user: User | AnonymousUser, first: int, second: int, options: Mapping[str, str]
) -> Compared:
    """`options` may have `metric`, `split` and `version`."""
    a, b = outcomes = [find_result(user, id_, options.get("version", "")) for id_ in (first, second)]
    names, split = (a.submission.name, b.submission.name), options.get("split") or PUBLIC
    require_alike(_basis(a), _basis(b), *names)
    if not (part_a := a.overall(split)) or not (part_b := b.overall(split)):
        template = gettext_noop("They do not both have scores on the split %(split)s that you may see.")
        raise Forbidden("split_hidden", template, split=quote(split))

    key, protocol = options.get("metric") or a.evaluation.board.plan.ranking[0], a.submission.track.protocol
    shared = [
        k
        for k in part_a.scores
        if None not in (part_a.scores[k], part_b.scores.get(k)) and protocol.is_ratio(k)
    ]
    if key not in shared:
        template = gettext_noop("There is no %(name)s %(value)s here. Use one of: %(options)s.")
        raise Refusal("unknown_metric", template, name="metric", value=quote(key), options=", ".join(shared))
    require_alike(_basis(a, key), _basis(b, key), *names)

    seen_a, seen_b = (
        {(p.view.grouping, tuple(p.view.group), p.view.size) for p in o.parts if p.view.split == split}
        for o in outcomes
    )
    # Across tracks, a group of one name could be cut from other bins.
    is_cut_alike = a.submission.track.bins == b.submission.track.bins
    groupings = [g for g in a.submission.track.groupings if is_cut_alike and g.name in a.groups(split)]
    comparison = compare_results(
        _results(a, split, key), _results(b, split, key), a.describe([key])[0], groupings
    )
    shares = {
        name: [share for share in found if (name, share.group, share.utterances) in seen_a & seen_b]
        for name, found in comparison.shares.items()
    }
    comparison = replace(comparison, shares={name: found for name, found in shares.items() if found})
    if obstacle := why_no_statistics(a.viewer, part_a.view) or why_no_statistics(b.viewer, part_b.view):
        comparison = replace(comparison, sign_flip=None, paired_t=None, obstacle=obstacle)
    return Compared(a, b, split, a.describe(shared), comparison)


def _basis(outcome: Outcome, key: str = "") -> Basis:
    board = outcome.evaluation.board
    judges = [metric.judge or "" for metric in outcome.describe([key] * bool(key))]
    return Basis(
        f"{board.track.protocol_name} v{board.protocol_version}", board.test_set.sha256[:12], "".join(judges)
    )


def _results(outcome: Outcome, split: str, key: str) -> Results:
    return results_of(outcome.evaluation_of(split), outcome.evaluation.board, key).of_split(split)
