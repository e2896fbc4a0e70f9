from allauth.core import ratelimit
from django.http import HttpRequest
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal


def require_mail_allowance(request: HttpRequest) -> None:
    """For the letters that anyone can have sent."""
    if not ratelimit.consume(request, action="send_mail"):
        raise Refusal(
            "too_much_mail", gettext_noop("Too many letters were asked for from here. Try again in an hour.")
        )
