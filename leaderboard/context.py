from django.conf import settings
from django.http import HttpRequest


def site(request: HttpRequest) -> dict[str, object]:
    return {"sends_mail": settings.SENDS_MAIL, "languages": settings.LANGUAGES}
