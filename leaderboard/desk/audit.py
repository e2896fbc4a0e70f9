from evaluator.messages import Message, message
from leaderboard.accounts.models import User
from leaderboard.challenges.models import Challenge
from leaderboard.desk.models import Action


def record(
    challenge: Challenge, actor: User | None, code: str, template: str, **values: str | int | Message
) -> None:
    """Call in the transaction that does it."""
    what = message(code, template, **values).to_json()
    Action.objects.create(challenge=challenge, actor=actor.username if actor else "", what=what)
