"""Impulse responses: pyroomacoustics' low-order images, and a seeded tail in place of the rest."""

from functools import cache

import numpy as np
import pyroomacoustics
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from evaluator.datasets.simulation.scenarios import MICROPHONE_SPACING, MICROPHONES, RATE, Points, Room

IMAGE_ORDER = 3
SOUND_SPEED: float = pyroomacoustics.constants.get("c")
# pyroomacoustics delays every response by half of its interpolation filter.
FILTER_DELAY: int = pyroomacoustics.constants.get("frac_delay_length") // 2
SIXTY_DB = np.log(1e6)
OUTDOOR_TAIL_SHARE = 0.1
LEVELLING_SAMPLES = 64
DIRECTIONS = 256

Channels = NDArray[np.float32]


def impulse_responses(room: Room, random: Generator) -> list[Channels]:
    """For each of the room's sources, a row for each microphone. Direct sound has a gain of 1 at 1 m."""
    # Its sums depend on the number of threads, and a few images pile up no offset to filter out.
    pyroomacoustics.constants.set("num_threads", 1)
    pyroomacoustics.constants.set("rir_hpf_enable", False)
    # Eyring's absorption, at which images decay at the drawn rate. Unlike Sabine's, it is always below 1.
    free_path = 2 / (1 / room.size).sum()
    absorption = 1 - np.exp(-SIXTY_DB * free_path / (SOUND_SPEED * room.rt60))
    box = shoebox(room, float(absorption), IMAGE_ORDER if room.has_walls else 0)
    box.compute_rir()
    responses = []
    for number, source in enumerate(room.sources):
        early = [at_microphone[number] for at_microphone in box.rir]
        tail = _tail(room, source, random)
        response = np.pad(tail, ((0, 0), (0, max(0, max(map(len, early)) - tail.shape[1]))))
        for channel, images in zip(response, early, strict=True):
            channel[: len(images)] += images
        responses.append(response)
    return responses


def shoebox(room: Room, absorption: float, order: int) -> pyroomacoustics.ShoeBox:
    materials = pyroomacoustics.Material(absorption)
    box = pyroomacoustics.ShoeBox(room.size, RATE, max_order=order, materials=materials)
    box.add_microphone_array(room.microphones.T)
    for source in room.sources:
        box.add_source(source)
    return box


def arrival(room: Room, source: Points) -> int:
    """The sample of the source's response at which its direct sound reaches the first microphone."""
    return FILTER_DELAY + round(room.distance(source) / SOUND_SPEED * RATE)


def diffuse(unrelated: Channels) -> Channels:
    """Gives the channels the coherence of sound that comes from all sides. The first stays as it is."""
    size = 1 << (length := unrelated.shape[1]).bit_length()
    # As pairs of floats, since the factors are real.
    pairs = np.einsum("ijf,jf->if", _coherence_factors(size), fft.rfft(unrelated, size).view(np.float32))
    spectra = pairs.view(np.complex64)
    return np.asarray(fft.irfft(spectra, size)[:, :length])


@cache
def _coherence_factors(size: int) -> Channels:
    gaps = MICROPHONE_SPACING * np.subtract.outer(*2 * [np.arange(MICROPHONES)])
    coherence = np.sinc(2 * fft.rfftfreq(size, 1 / RATE)[:, None, None] * gaps / SOUND_SPEED)
    factors = np.linalg.cholesky(coherence + 1e-9 * np.eye(MICROPHONES))
    return np.ascontiguousarray(np.moveaxis(factors, 0, -1), np.float32).repeat(2, axis=-1)


def _tail(room: Room, source: Points, random: Generator) -> Channels:
    since_arrival = np.arange(1, round(room.rt60 * RATE)) / RATE
    decay = np.exp(-SIXTY_DB * since_arrival / room.rt60)
    distance = room.distance(source)
    if room.has_walls:
        # Images lie one to a room's volume, which gives this energy in each sample before absorption.
        density = 4 * np.pi * SOUND_SPEED / (room.size.prod() * RATE)
        on_the_way = np.exp(-SIXTY_DB * distance / (SOUND_SPEED * room.rt60))
        energy = density * on_the_way * decay * _share_left_out(room, distance + SOUND_SPEED * since_arrival)
    else:
        energy = OUTDOOR_TAIL_SHARE / distance**2 * decay / decay.sum()
    noise = diffuse(random.standard_normal((MICROPHONES, len(decay)), np.float32))
    # Chance swells in the noise would bend the decay of a short tail.
    noise /= np.sqrt(uniform_filter1d(noise**2, LEVELLING_SAMPLES))
    return np.pad(noise * np.sqrt(energy, dtype=np.float32), ((0, 0), (arrival(room, source) + 1, 0)))


def _share_left_out(room: Room, paths: Points) -> Points:
    """Of the images whose paths have these lengths, the share whose order is too high to be computed."""
    walls_a_metre = _directions() @ (1 / room.size)
    reaches = np.sort((IMAGE_ORDER + 0.5) / walls_a_metre)
    return np.interp(paths, reaches, np.linspace(0, 1, DIRECTIONS))


@cache
def _directions() -> Points:
    """Spread evenly over an eighth of the sphere."""
    heights = (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS
    angles = np.arange(DIRECTIONS) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.asarray(abs(np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=1)))
