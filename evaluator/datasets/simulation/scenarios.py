"""The four kinds of scene, and the drawing of a room with its microphones and sources."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

RATE = 16000
MICROPHONES = 4
MICROPHONE_SPACING = 0.05
MICROPHONE_HEIGHT = (1.0, 1.5)
MICROPHONE_FROM_WALLS = 1.0
SOURCE_HEIGHT = (1.2, 1.8)
SOURCE_CLEARANCE = 0.3
FAR_SPEAKERS = (10, 15)

Range = tuple[float, float]
Points = NDArray[np.float64]


@dataclass(frozen=True)
class Scenario:
    """A row of the paper's Table 2, in metres and seconds."""

    size: tuple[Range, Range, Range]
    rt60: Range
    most_near: int
    near: Range
    far: Range | None
    event_chance: float
    most_events: int
    has_walls: bool = True


SCENARIOS = {
    "small_meeting": Scenario(((4, 6), (3, 5), (2.5, 3)), (0.3, 0.6), 5, (0.5, 1.5), None, 0.3, 1),
    "medium_indoor": Scenario(((8, 15), (8, 12), (3, 4)), (0.5, 0.9), 3, (1, 2.5), (3, 15), 0.4, 2),
    "large_public": Scenario(((20, 40), (15, 30), (4, 8)), (1, 2), 4, (1, 3), (5, 20), 0.5, 3),
    "outdoor": Scenario(((50, 50), (50, 50), (20, 20)), (0.05, 0.1), 4, (1, 4), (5, 25), 0.4, 3, False),
}


@dataclass(frozen=True)
class Room:
    """Each of the points is a row of x, y and z."""

    size: Points
    rt60: float
    has_walls: bool
    microphones: Points
    target: Points
    near: list[Points]
    far: list[Points]
    events: list[Points]

    @property
    def sources(self) -> list[Points]:
        return [self.target, *self.near, *self.far, *self.events]

    def distance(self, source: Points) -> float:
        return float(np.linalg.norm(source - self.microphones[0]))


def draw_room(scenario: Scenario, random: Generator) -> Room:
    size = np.array([random.uniform(*side) for side in scenario.size]).round(2)
    rt60 = round(random.uniform(*scenario.rt60), 3)
    on_floor = random.uniform(MICROPHONE_FROM_WALLS, size[:2] - MICROPHONE_FROM_WALLS)
    first = np.append(on_floor, random.uniform(*MICROPHONE_HEIGHT))
    microphones = first + np.arange(MICROPHONES)[:, None] * MICROPHONE_SPACING * _heading(random)
    taken: list[Points] = []

    def place(distances: Range) -> Points:
        while True:
            distance, rise = random.uniform(*distances), random.uniform(*SOURCE_HEIGHT) - first[2]
            if abs(rise) > distance:
                continue
            point: Points = first + np.sqrt(distance**2 - rise**2) * _heading(random) + [0, 0, rise]
            if min(*point, *(size - point)) < SOURCE_CLEARANCE:
                continue
            if not taken or np.linalg.norm(point - taken, axis=1).min() >= SOURCE_CLEARANCE:
                taken.append(point)
                return point

    def several(fewest: int, most: int, distances: Range) -> list[Points]:
        return [place(distances) for _ in range(random.integers(fewest, most, endpoint=True))]

    target, near = place(scenario.near), several(1, scenario.most_near, scenario.near)
    far = several(*FAR_SPEAKERS, scenario.far) if scenario.far else []
    anywhere = (scenario.near[0], float(np.linalg.norm(size)))
    events = several(1, scenario.most_events, anywhere) if random.random() < scenario.event_chance else []
    return Room(size, rt60, scenario.has_walls, microphones, target, near, far, events)


def _heading(random: Generator) -> Points:
    angle = random.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle), 0])
