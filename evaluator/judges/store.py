"""Where a judge's files are, whether it can run, and what it is called in results."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evaluator.cache import cache_folder
from evaluator.messages import Message, gettext_noop, message, printable, quote

RESEMBLYZER = "resemblyzer"
RESEMBLYZER_WEIGHTS = "pretrained.pt"
DEFAULT_JUDGES = {"asr": "openai/whisper-small", "speaker": RESEMBLYZER, "nisqa": "", "syncnet": ""}
# The judges that are one file from the operator, and what to say without it.
SUPPLIED_JUDGES = {
    "nisqa": gettext_noop(
        "NISQA's weights are for non-commercial use, so they do not come with avboard. "
        "Get weights/nisqa.tar from the NISQA project, and give its path as the NISQA judge."
    ),
    "syncnet": gettext_noop(
        "SyncNet's weights do not come with avboard. Get syncnet_v2.model from the syncnet_python project, "
        'or train your own, and give its path as the judge "syncnet".'
    ),
}

# In the order in which transformers looks for them.
WEIGHT_PATTERNS = (
    "model.safetensors",
    "model-*-of-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*-of-*.bin",
)
ASR_PACKAGES = ("torch", "transformers", "ctranslate2")
DIGITS_SHOWN = 8

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


def judge_unavailable(kind: str, name: str) -> Message | None:
    """Why the judge cannot run here and what to do about it, or None if it can."""
    if kind in SUPPLIED_JUDGES and not (name and Path(name).expanduser().is_file()):
        return message(f"{kind}_weights_missing", SUPPLIED_JUDGES[kind])
    if missing := missing_packages(_packages(kind, name)):
        return missing
    if kind in SUPPLIED_JUDGES:
        return None
    folder = location(kind, name)
    if name and folder.is_dir():
        return None if is_resemblyzer(kind, name) else wrong_contents(kind, name, folder)
    if not is_fetched_by_name(kind, name):
        return message(
            "judge_folder_missing",
            gettext_noop("The judge %(name)s is neither a folder on this machine nor a name on a model hub."),
            name=quote(Path(name).name),
        )
    return message(
        "judge_not_fetched",
        gettext_noop("The judge %(name)s is not on this machine yet. Run `%(command)s`."),
        name=quote(name),
        command="avboard judges fetch" + ("" if name == DEFAULT_JUDGES[kind] else f" --{kind} {name}"),
    )


def judge_identity(kind: str, name: str) -> str:
    """The judge's name and a hash of its weights, such as "openai/whisper-tiny@1a2b3c4d"."""
    return f"{_label(kind, name)}@{fingerprint(weight_files(kind, name))[:DIGITS_SHOWN]}"


def missing_packages(packages: Iterable[str]) -> Message | None:
    missing = [package for package in packages if find_spec(package) is None]
    if not missing:
        return None
    return message(
        "judge_packages_missing",
        gettext_noop(
            'This judge needs packages that are not installed (%(packages)s). Run `pip install ".[models]"` '
            "in a clone of avboard."
        ),
        packages=", ".join(missing),
    )


def wrong_contents(kind: str, name: str, folder: Path) -> Message | None:
    config = read_settings(folder / "config.json")
    files = [path.name for path in folder.iterdir()]
    if kind == "asr":
        is_right = config.get("model_type") == "whisper" and {"tokenizer.json", "vocab.json"} & set(files)
        template = gettext_noop(
            "%(name)s is not a Whisper model in the format of transformers, with its config.json, "
            "weights and tokenizer. Choose another ASR judge."
        )
    else:
        # transformers would put a random x-vector head on any other speech model.
        is_right = "ForXVector" in str(config.get("architectures")) and "preprocessor_config.json" in files
        template = gettext_noop(
            "%(name)s is not an x-vector model in the format of transformers, with its config.json, "
            "weights and preprocessor_config.json. Choose another speaker judge."
        )
    if is_right and choose_weights(files):
        return None
    return message("judge_wrong_model", template, name=quote(_label(kind, name)))


def is_resemblyzer(kind: str, name: str) -> bool:
    return (kind, name) == ("speaker", RESEMBLYZER)


def is_fetched_by_name(kind: str, name: str) -> bool:
    if is_resemblyzer(kind, name):
        return True
    return kind not in SUPPLIED_JUDGES and bool(_HUB_NAME.fullmatch(name)) and not Path(name).is_dir()


def location(kind: str, name: str) -> Path:
    """The judge's folder, or the file that the operator supplied."""
    if is_fetched_by_name(kind, name):
        return cache_folder("judges") / f"{kind}--{name.replace('/', '--')}"
    return Path(name).expanduser().absolute()


def choose_weights(files: Sequence[str]) -> list[str]:
    for pattern in WEIGHT_PATTERNS:
        if found := sorted(file for file in files if fnmatchcase(file, pattern)):
            return found
    return []


def weight_files(kind: str, name: str) -> list[Path]:
    place = location(kind, name)
    if kind in SUPPLIED_JUDGES:
        return [place]
    if is_resemblyzer(kind, name):
        return [place / RESEMBLYZER_WEIGHTS]
    return [place / file for file in choose_weights([path.name for path in place.iterdir()])]


def fingerprint(files: Sequence[Path]) -> str:
    """SHA-256 of the files' contents, remembered until one of them changes."""
    states = [(file.resolve(), file.stat()) for file in files]
    key = repr([(str(file), state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in states])
    note = cache_folder("judges") / "fingerprints" / hashlib.sha256(key.encode()).hexdigest()
    digest = hashlib.sha256()
    # A note that another process is still writing is shorter.
    if note.is_file() and len(known := note.read_text("ascii")) == 2 * digest.digest_size:
        return known
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    note.parent.mkdir(exist_ok=True)
    note.write_text(digest.hexdigest(), "ascii")
    return digest.hexdigest()


def read_settings(path: Path) -> dict[str, Any]:
    """A model's JSON file; empty if it is absent or holds something else."""
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _packages(kind: str, name: str) -> Sequence[str]:
    if kind == "asr":
        return ASR_PACKAGES
    if kind == "syncnet":
        return ("torch", "av")
    return ("torch",) if kind == "nisqa" or is_resemblyzer(kind, name) else ("torch", "transformers")


def _label(kind: str, name: str) -> str:
    """Participants read this, so a folder goes by its last part."""
    if kind in SUPPLIED_JUDGES:
        return kind
    return name if is_fetched_by_name(kind, name) else printable(location(kind, name).name)
