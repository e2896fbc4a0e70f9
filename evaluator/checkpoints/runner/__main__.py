"""Started by its path, with the bundle's folder. It loads its own folder under a name that no bundle uses."""

import importlib
import importlib.util
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

PACKAGE = "avboard_runner"
MOST_THREADS = 4096

# The pipes move aside first, so that nothing that prints or reads can touch them.
requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if "--confined" in sys.argv:
    with suppress(ValueError):  # The limit in force is lower.
        resource.setrlimit(resource.RLIMIT_NPROC, (MOST_THREADS, MOST_THREADS))
with suppress(OSError):
    # Should memory run out between two of the parent's looks, the kernel takes this process first.
    Path("/proc/self/oom_score_adj").write_text("1000")
if "--one-core" in sys.argv:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

bundle = Path(sys.argv[1])
sys.argv[1:] = []
sys.path[0] = str(bundle / "packages")
specification = importlib.util.spec_from_file_location(PACKAGE, Path(__file__).with_name("__init__.py"))
assert specification
sys.modules[PACKAGE] = importlib.util.module_from_spec(specification)
importlib.import_module(f"{PACKAGE}.serving").serve(bundle, requests, replies)
