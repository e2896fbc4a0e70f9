from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest


class PagesOnly(DefaultAccountAdapter):  # type: ignore[misc]
    def is_ajax(self, request: HttpRequest) -> bool:
        """The rate limits know a success by its redirect, which allauth's JSON replies turn into a 200."""
        return False
