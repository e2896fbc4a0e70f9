"""Contact sheets, for checking crops and clusters by eye."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from evaluator.datasets.faults import Faults
from evaluator.datasets.speakers.clustering import Clustering
from evaluator.datasets.speakers.corpus import video_of
from evaluator.datasets.speakers.faces import ARCFACE_SIDE, Crop, read_faces
from evaluator.datasets.speakers.links import Rows, least_distances
from evaluator.datasets.writing import write_whole

COLUMNS = 12
LINE_HEIGHT = 14
ROW_HEIGHT = ARCFACE_SIDE + 3 * LINE_HEIGHT

# Under each title, the videos with their captions.
Sheet = Mapping[str, Sequence[tuple[Path, str]]]


def draw_speakers(clustering: Clustering, names: Sequence[str], path: Path) -> None:
    corpus = clustering.corpus

    def captioned(rows: Rows, captions: Sequence[str]) -> list[tuple[Path, str]]:
        return [
            (video_of(corpus.root, corpus.keys[row]), text) for row, text in zip(rows, captions, strict=True)
        ]

    sheet = {}
    for name in names:
        own = np.flatnonzero(is_own := clustering.clips_of(name))
        vectors = corpus.vectors[own]
        shown = evenly(own[np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")])
        title = f"Speaker {name}: {len(own):,} clips, from the most typical to the least"
        sheet[title] = captioned(shown, [str(corpus.lists[row]) for row in shown])

        distances = least_distances(corpus.vectors, vectors)
        others = np.flatnonzero(~is_own)[np.argsort(distances[~is_own], kind="stable")]
        nearest = others[np.sort(np.unique(clustering.speakers[others], return_index=True)[1])[:COLUMNS]]
        captions = [f"#{clustering.speakers[row]} at {distances[row]:.2f}" for row in nearest]
        sheet[f"The speakers nearest to {name}"] = captioned(nearest, captions)
    picture = draw(sheet, corpus.crop, faults := Faults())
    faults.refuse_if_any()
    write_whole(path, picture)


def evenly(rows: Rows) -> Rows:
    """As many as fit on a sheet's line, the first and the last among them."""
    return np.asarray(rows[np.linspace(0, len(rows) - 1, min(COLUMNS, len(rows))).round().astype(int)])


def draw(sheet: Sheet, crop: Crop, faults: Faults) -> bytes:
    """A PNG. A video that cannot be read leaves a blank, and a fault."""
    image = Image.new("RGB", (COLUMNS * ARCFACE_SIDE, len(sheet) * ROW_HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    for line, (title, videos) in enumerate(sheet.items()):
        pen.text((2, top := line * ROW_HEIGHT), title, "black")
        for column, (video, caption) in enumerate(videos):
            left = column * ARCFACE_SIDE
            pen.text((left + 2, top + LINE_HEIGHT + ARCFACE_SIDE), caption, "black")
            with faults.gathered():
                faces, _ = read_faces(video, crop, 1, ARCFACE_SIDE)
                image.paste(faces[0], (left, top + LINE_HEIGHT))
    image.save(file := BytesIO(), "PNG")
    return file.getvalue()
