"""Prints a Markdown table for each benchmark named, or for all."""

import compileall
import os
import platform
import sys

from benchmarks import (
    adaptation,
    alignment,
    audio,
    boards,
    bundles,
    commands,
    comparisons,
    error_rates,
    falcon,
    faults,
    full_size,
    fuzzing,
    large_upload,
    load,
    local_growth,
    recognisers,
    service_growth,
    simulation,
    syncnet,
    uploads,
)
from tests.support.data import ROOT

BENCHMARKS = {
    "wer": error_rates.words,
    "cer": error_rates.characters,
    "score": commands.whole_process,
    "formats": commands.formats,
    "start": commands.start_up,
    "upload": uploads.upload_to_score,
    "board": boards.boards,
    "statistics": comparisons.error_rates,
    "compare": comparisons.timing,
    "signal": audio.signal_metrics,
    "dnsmos": audio.dnsmos,
    "asr": audio.asr_judge,
    "adaptation": adaptation.adaptation,
    "bundles": bundles.real_models,
    "alignment": alignment.accuracy,
    "alignment-speed": alignment.timing,
    "simulation": simulation.accuracy,
    "simulation-speed": simulation.speed,
    "recognisers": recognisers.learning,
    "recogniser-sizes": recognisers.size,
    "falcon": falcon.learning,
    "falcon-cost": falcon.cost,
    "syncnet": syncnet.syncnet,
    "syncnet-memory": syncnet.memory,
    "local-growth": local_growth.growth,
    "service-growth": service_growth.growth,
    "load": load.load,
    "fuzz": fuzzing.server_errors,
    "faults": faults.fault_run_of_200,
    "large-upload": large_upload.large_upload,
    "full-size": full_size.full_size,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
# As pip does on a plain install, and did for the peers.
for package in ("avboard", "baselines", "client", "evaluator", "leaderboard", "workers"):
    compileall.compile_dir(ROOT / package, quiet=1)
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n{name}\n\n| Work | Measured | Target | Met |\n|---|---|---|---|")
    for row in BENCHMARKS[name]():
        print(row, flush=True)
