"""Recognisers small enough to adapt in milliseconds, in float64 so that the smallest steps show."""

import numpy as np
import torch
from torch import nn

WIDTH, CLASSES = 8, 6


def on_one_thread():
    """For a fixture. On busy cores, threads that wait for each other make tiny models ten times slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def clip(seed, frames=12):
    return np.random.default_rng(seed).standard_normal(4 * frames).astype(np.float32)


def build(kind):
    torch.manual_seed(1)
    return kind().double().eval()


class ChannelNorm(nn.LayerNorm):
    pass


class Ctc(nn.Module):
    """Has no `decode`. `seen` gets the logits behind each transcript."""

    def __init__(self):
        super().__init__()
        self.frontend = nn.Sequential(nn.Linear(4, WIDTH), nn.BatchNorm1d(WIDTH), ChannelNorm(WIDTH))
        self.encoder = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Dropout(), nn.LayerNorm(WIDTH))
        self.decoder = nn.GRU(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, CLASSES)
        self.seen = []

    def encode(self, audio):
        return self.encoder(self.frontend(torch.from_numpy(audio).double().reshape(-1, 4)))

    def logits(self, audio):
        return 6 * self.head(self.decoder(self.encode(audio))[0])

    def spell(self, logits):
        self.seen.append(logits.detach().clone())
        return "".join("_abcde"[index] for index in logits.reshape(-1, CLASSES).argmax(-1))

    def transcribe(self, audio):
        return self.spell(self.logits(audio))


class Autoregressive(Ctc):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(CLASSES, WIDTH)

    def forced(self, memory, tokens):
        states = self.decoder(self.embedding(torch.tensor(tokens)) + memory[: len(tokens)])[0]
        return 6 * self.head(states)

    def logits(self, audio):
        memory, tokens = self.encode(audio), [0]
        with torch.no_grad():
            for _ in range(3):
                tokens.append(int(self.forced(memory, tokens)[-1].argmax()))
        return self.forced(memory, tokens)


class DecodingCtc(Ctc):
    decode = Ctc.spell


class DecodingAutoregressive(Autoregressive):
    decode = Ctc.spell
