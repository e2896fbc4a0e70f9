"""Checks an installation from this machine, without migrating or starting anything."""

from leaderboard.installation import load_django
from workers.doctor.findings import Finding, Verdicts, findings_of


def examine() -> list[Finding]:
    """A check is left out when what it rests on has failed."""
    if findings := list(findings_of("Settings", _load)):
        return findings
    from workers.doctor import checks

    for subject, check in checks.OF_THE_MACHINE.items():
        findings += findings_of(subject, check)
    if all(finding.level == "ok" for finding in findings if finding.subject in ("Database", "Storage")):
        for subject, check in checks.OF_THE_INSTALLATION.items():
            findings += findings_of(subject, check)
    return findings


def _load() -> Verdicts:
    load_django()
    yield from ()
