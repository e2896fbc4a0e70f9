"""The language in which to ask for the server's messages."""

import locale
import os
import re
import sys


def preferred_language() -> str:
    name = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG")
    if not name and sys.platform == "win32":
        name = locale.getlocale()[0]  # Such as "Chinese (Simplified)_China".
    language = re.split("[^a-z]", (name or "").lower())[0]
    if language in ("zh", "chinese"):
        return "zh-hans"
    return language if len(language) in (2, 3) else "en"
