from django.utils.translation import gettext
from rest_framework.authentication import SessionAuthentication, TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from leaderboard.accounts.models import User
from leaderboard.accounts.tokens import owner_of


class HashedTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        if user := owner_of(key):
            return user, None
        raise AuthenticationFailed(
            gettext("This token is unknown or revoked. Make one at /accounts/tokens/.")
        )


# The upload forms send their chunks with the browser's session.
TOKEN_OR_SESSION = [HashedTokenAuthentication, SessionAuthentication]
