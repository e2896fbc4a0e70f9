"""What can be wrong with a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evaluator.messages import SetupFault, gettext_noop, printable


def fault(template: str, path: Path, **values: str | int) -> SetupFault:
    return SetupFault("bad_video", template, path=f'"{printable(str(path))}"', **values)


def unreadable(path: Path) -> SetupFault:
    template = gettext_noop(
        "The video %(path)s is missing, damaged or not a video. Correct the manifest or the file."
    )
    return fault(template, path)


@contextmanager
def needing_packages(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        template = gettext_noop(
            "Reading the video %(path)s needs the package %(package)s. "
            "Install it with: pip install 'avboard[models]'"
        )
        raise fault(template, path, package=(error.name or "av").partition(".")[0]) from None


def require_square(height: int, width: int, path: Path) -> None:
    if height != width:
        template = gettext_noop(
            "The video %(path)s has frames of %(width)s × %(height)s, so it is not a square mouth crop. "
            'Crop the mouth to 96 × 96. A whole face belongs under "face" in the manifest.'
        )
        raise fault(template, path, width=width, height=height)
