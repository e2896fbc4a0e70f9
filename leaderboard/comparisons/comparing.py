"""Compares two entries, as far as the viewer may know both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from django.contrib.auth.models import AnonymousUser
from django.utils.translation import gettext_noop

from evaluator.basis import Basis, require_alike
from evaluator.comparing import Comparison, compare_results
from evaluator.groups import Group, Grouping
from evaluator.messages import Refusal, quote_first
from evaluator.protocols.base import Metric
from evaluator.results import Results
from evaluator.testset import PUBLIC
from leaderboard.accounts.models import User
from leaderboard.boards.models import View
from leaderboard.boards.selection import choose
from leaderboard.boards.visibility import Viewer, sees_speaker_statistics, why_no_statistics
from leaderboard.refusals import Forbidden
from leaderboard.submissions.finding import find_result
from leaderboard.submissions.outcomes import Outcome


@dataclass(frozen=True)
class Compared:
    a: Outcome
    b: Outcome
    view: View
    # Those that could be compared.
    metrics: list[Metric]
    comparison: Comparison


def compare_entries(
    user: User | AnonymousUser, first: int, second: int, options: Mapping[str, str]
) -> Compared:
    """`options` may have `metric`, `split`, `version` and the fields of a group."""
    a, b = outcomes = [find_result(user, id_, options.get("version", "")) for id_ in (first, second)]
    names, split = (a.submission.name, b.submission.name), options.get("split") or PUBLIC
    require_alike(_basis(a), _basis(b), *names)
    fields = {field for grouping in a.submission.track.groupings for field in grouping.fields}
    group = {field: value for field, value in options.items() if field in fields}
    # Across tracks, a group of one name could be cut from other bins.
    is_cut_alike = a.submission.track.bins == b.submission.track.bins
    part_a, part_b = (
        next((p for p in o.parts if (p.view.split, p.view.filters) == (split, group)), None) for o in outcomes
    )
    if not part_a or not part_b or (group and not is_cut_alike):
        template = gettext_noop("They do not both have scores that you may see on %(part)s.")
        raise Forbidden("split_hidden", template, part=quote_first([split, *group.values()]))

    key, protocol = options.get("metric") or a.evaluation.board.plan.ranking[0], a.submission.track.protocol
    shared = [
        k
        for k in part_a.scores
        if None not in (part_a.scores[k], part_b.scores.get(k)) and protocol.is_ratio(k)
    ]
    choose("metric", dict.fromkeys(shared), key)
    require_alike(_basis(a, key), _basis(b, key), *names)

    seen = _groups_seen(a, split) & _groups_seen(b, split)
    groupings = [
        g for g in a.submission.track.groupings if is_cut_alike and not group and g.name in a.groups(split)
    ]
    comparison = compare_results(
        _results(a, part_a.view, key), _results(b, part_b.view, key), a.describe([key])[0], groupings
    )
    shares = {
        name: [share for share in found if (name, share.group, share.utterances) in seen]
        for name, found in comparison.shares.items()
    }
    comparison = replace(comparison, shares={name: found for name, found in shares.items() if found})
    for outcome, part in ((a, part_a), (b, part_b)):
        comparison = _as_far_as_allowed(comparison, outcome.viewer, part.view)
    return Compared(a, b, part_a.view, a.describe(shared), comparison)


def _basis(outcome: Outcome, key: str = "") -> Basis:
    board = outcome.evaluation.board
    judges = [metric.judge or "" for metric in outcome.describe([key] * bool(key))]
    return Basis(
        f"{board.track.protocol_name} v{board.protocol_version}", board.test_set.sha256[:12], "".join(judges)
    )


def _groups_seen(outcome: Outcome, split: str) -> set[tuple[str, Group, int]]:
    views = (part.view for part in outcome.parts if part.view.split == split)
    return {(view.grouping, tuple(view.group), view.size) for view in views}


def _results(outcome: Outcome, view: View, key: str) -> Results:
    results = outcome.results_on(view.split, key)
    if not view.grouping:
        return results
    partition = Grouping.named(view.grouping, outcome.submission.track.bins).partition(results.test_set)
    if tuple(view.group) not in partition.groups:
        raise Refusal("unknown_group", gettext_noop("The track no longer has this group."))
    return results.of_rows(partition.rows[partition.groups.index(tuple(view.group))])


def _as_far_as_allowed(comparison: Comparison, viewer: Viewer, view: View) -> Comparison:
    if obstacle := why_no_statistics(viewer, view):
        return replace(comparison, sign_flip=None, paired_t=None, obstacle=obstacle)
    if viewer.is_organizer or not (test := comparison.sign_flip):
        return comparison
    # More digits would tell which speakers an end is the score of.
    low, high = (round(end, comparison.metric.decimals + 1) for end in test.interval)
    t_test = comparison.paired_t if sees_speaker_statistics(viewer, view) else None
    return replace(comparison, sign_flip=replace(test, interval=(low, high)), paired_t=t_test)
