"""The product's settings, on a scratch folder. With AVBOARD_TEST_DATABASE_URL, on Postgres."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

_scratch = TemporaryDirectory(prefix="avboard-tests-")
for _name in [name for name in os.environ if name.startswith(("AVBOARD_", "AVB_")) and "_TEST_" not in name]:
    del os.environ[_name]
os.environ |= {
    "AVBOARD_DATA_DIR": _scratch.name,
    "DATABASE_URL": os.environ.get("AVBOARD_TEST_DATABASE_URL", ""),
    "REDIS_URL": "",
    # Kept between runs, for the judges and compiled code in it.
    "AVBOARD_CACHE_DIR": str(Path(__file__).resolve().parents[1] / ".pytest_cache" / "avboard"),
    "OMP_WAIT_POLICY": "PASSIVE",  # Several test processes share the cores.
    "ORT_DISABLE_TELEMETRY": "1",
}

from leaderboard.settings import *  # noqa: E402, F403

if not os.environ["DATABASE_URL"]:
    # In a file, as in use: heartbeats come from a second thread.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch.name}/test.sqlite3"}  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
