"""What the API's views share."""

from typing import Any, cast

from rest_framework.request import Request

from leaderboard.accounts.models import User
from leaderboard.api.shapes import Error, Shape

ERRORS = dict.fromkeys((400, 401, 403, 404), Error)


def user_of(request: Request) -> User:
    return cast(User, request.user)


def validated(shape: type[Shape], data: Any) -> dict[str, Any]:
    given = shape(data=data)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)
