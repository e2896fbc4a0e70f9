import inspect
import math
import random
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from evaluator.checkpoints.runner import reuse
from evaluator.checkpoints.runner.adaptation import Adapter
from evaluator.checkpoints.runner.faults import Fault
from evaluator.checkpoints.runner.scopes import parameters_to_adapt
from evaluator.checkpoints.runner.sgem import Sgem
from tests.support.plain_adaptation import adapt_plainly, plain_loss, settings
from tests.support.tiny_models import (
    Autoregressive,
    Ctc,
    DecodingAutoregressive,
    DecodingCtc,
    build,
    clip,
    on_one_thread,
)

one_thread = pytest.fixture(on_one_thread, scope="module", autouse=True)

STEPS = (0, 1, 3, 5, 10)
# The parameters, the first and last learning rate, β and λ.
SCOPES = {
    "layernorm": (("frontend.2.", "encoder.3."), 2e-4, 2e-5, 1.5, 1),
    "feature": ("frontend.", 4e-5, 2e-5, 1.5, 1),
    "encoder": ("encoder.", 4e-6, 2e-6, 1.25, 0.5),
    "decoder": ("decoder.", 4e-6, 2e-6, 1.25, 0.5),
    "ctc_head": ("head.", 4e-6, 2e-6, 1.25, 0.5),
    "all": ("", 4e-7, 2e-7, 1.25, 0.5),
}
BOLD = {"scope": "all", "learning_rate": 0.05}


def adapt(model, audio=None, frozen=(), **changes):
    return Adapter(model, settings(**changes), frozen).adapt({"audio": clip(0) if audio is None else audio})


def run_plainly(kind, starts, *rates_and_weights, steps=STEPS, **loss):
    model = build(kind)
    chosen = [parameter for name, parameter in model.named_parameters() if name.startswith(starts)]
    texts = {n: adapt_plainly(model, model, chosen, clip(0), n, *rates_and_weights, **loss) for n in steps}
    return texts, torch.stack(model.seen)


def assert_same_logits(model, expected):
    assert (expected[1:] - expected[:-1]).abs().amax((1, 2)).min() > 1e-7
    torch.testing.assert_close(torch.stack(model.seen), expected, rtol=0, atol=1e-10)


def state(model):
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return {name: (t.detach().numpy().tobytes(), t.requires_grad, t.grad) for name, t in tensors}


def fault_of(model, **changes):
    with pytest.raises(Fault) as caught:
        adapt(model, **changes)
    return caught.value.code, caught.value.values


def changing_logits(change, kind=DecodingCtc):
    class Changed(kind):
        def logits(self, audio):
            return change(super().logits(audio))

    return build(Changed)


@pytest.mark.parametrize("form", ["sgem", "paper"])
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(
    ("kinds", "blank"), [((Ctc, DecodingCtc), 0), ((Autoregressive, DecodingAutoregressive), None)]
)
def test_adaptation_equals_a_plain_loop(kinds, blank, scope, form):
    texts, logits = run_plainly(kinds[0], *SCOPES[scope], blank=blank, form=form)
    for model in map(build, kinds):
        assert adapt(model, scope=scope, blank=blank, loss=form, scopes={"ctc_head": ["head"]}) == texts
        assert_same_logits(model, logits)


@pytest.mark.parametrize("kind", [Ctc, DecodingCtc, Autoregressive, DecodingAutoregressive])
def test_a_larger_rate_changes_the_text_and_keeps_the_scopes_decay(kind):
    texts, logits = run_plainly(kind, "", 0.05, 0.025, 1.25, 0.5, blank=2)
    model = build(kind)
    assert adapt(model, blank=2, **BOLD) == texts
    assert texts[10] != texts[0]
    assert_same_logits(model, logits)


@pytest.mark.parametrize("steps", [1, 3, 5])
def test_fewer_steps_stop_early_on_the_same_schedule(steps):
    reported = [n for n in STEPS if n <= steps]
    texts, logits = run_plainly(Ctc, "encoder.", 0.01, 0.003, 2, 0, steps=reported)
    model = build(Ctc)
    given = {"learning_rate": 0.01, "final_learning_rate": 0.003, "beta": 2, "negative_weight": 0}
    assert adapt(model, scope="encoder", steps=steps, **given) == texts
    assert_same_logits(model, logits)


@pytest.mark.parametrize(("kind", "passes"), [(DecodingCtc, 11), (Ctc, 15)])
def test_decode_saves_forward_passes(kind, passes):
    model, calls = build(kind), []
    model.head.register_forward_hook(lambda *_: calls.append(torch.is_grad_enabled()))
    adapt(model)
    assert (len(calls), sum(calls)) == (passes, 10)


def test_frozen_parts_stay_and_switched_off_gradients_do_not_matter():
    _, logits = run_plainly(Ctc, ("decoder.", "head."), 0.05, 0.025, 1.25, 0.5)
    model = build(Ctc).requires_grad_(False)
    with torch.no_grad():
        adapt(model, frozen=["frontend", "encoder."], **BOLD)
    assert_same_logits(model, logits)


def test_a_plain_object_names_parameters_by_its_attributes():
    _, logits = run_plainly(Ctc, *SCOPES["ctc_head"])
    network = build(Ctc)
    holder = SimpleNamespace(network=network, logits=network.logits, transcribe=network.transcribe)
    adapt(
        holder,
        scope="layernorm",
        scopes={"layernorm": ["network.head"]},
        learning_rate=4e-6,
        final_learning_rate=2e-6,
        beta=1.25,
        negative_weight=0.5,
    )
    assert_same_logits(network, logits)


@pytest.mark.parametrize(
    ("prefix", "chosen"), [("layers.1", [1]), ("layers.1.weight", [1]), ("lay", range(11)), ("tied", [4])]
)
def test_a_prefix_matches_whole_components_first(prefix, chosen):
    layers = nn.ModuleList(nn.Linear(1, 1, bias=False) for _ in range(11))
    model = nn.ModuleDict({"layers": layers, "tied": layers[4]})
    found = parameters_to_adapt(model, "part", {"part": [prefix]}, [])
    assert list(map(id, found)) == [id(layers[index].weight) for index in chosen]


class Restless(DecodingCtc):
    """Draws random numbers, and changes its buffers in every way."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))
        self.register_buffer("expanded", torch.zeros(1).expand(3))
        self.register_buffer("positions", torch.zeros(0))
        self.longest = 0
        self.rescaled = nn.Embedding(1, 6, max_norm=0.1)

    def logits(self, audio):
        logits = super().logits(audio)
        self.calls += 1
        if len(logits) > self.longest:
            self.longest, self.positions = len(logits), torch.rand(len(logits))
            self.register_buffer("late", torch.ones(1))
        offsets = self.positions[: len(logits), None] * self.rescaled(torch.tensor(0))
        return logits * (1 + 0.01 * self.calls.item()) + offsets + torch.rand(logits.shape)


def test_the_order_of_utterances_does_not_matter():
    clips = {seed: clip(seed, frames=5 + 3 * seed) for seed in range(3)}

    def outcomes(order):
        model, found = build(Restless), {}
        adapter = Adapter(model, settings(**BOLD), [])
        for seed in order:
            found[seed] = adapter.adapt({"audio": clips[seed]}), torch.stack(model.seen[-5:]).tolist()
        return found

    assert outcomes([0, 1, 2]) == outcomes([2, 0, 1])


@pytest.mark.parametrize("scope", ["layernorm", "all"])
def test_the_model_is_left_bit_for_bit(scope):
    model = build(Restless)
    model.frontend[1].train()
    model.encoder.requires_grad_(False)
    before = state(model)
    adapt(model, scope=scope, learning_rate=0.05)
    assert state(model) == before


def test_the_model_is_restored_after_an_exception():
    class Failing(Restless):
        def decode(self, logits):
            return self.spell(logits) if self.calls < 4 else 1 / 0

    model = build(Failing)
    before = state(model)
    with pytest.raises(ZeroDivisionError):
        adapt(model, **BOLD)
    assert state(model) == before
    assert torch.backends.cudnn.enabled


def test_recurrent_layers_adapt_without_cudnn():
    switches = set()
    adapt(changing_logits(lambda logits: switches.add(torch.backends.cudnn.enabled) or logits))
    assert switches == {False}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_part_adapts_alike():
    _, logits = run_plainly(Ctc, *SCOPES["layernorm"])
    model = build(Ctc)
    model.encoder = torch.jit.script(model.encoder)
    adapt(model)
    assert_same_logits(model, logits)


@pytest.mark.parametrize("frames", [1, 12])
@pytest.mark.parametrize("change", [lambda x: x[None], lambda x: x[:, None], lambda x: x.squeeze()])
def test_unit_axes_are_squeezed(change, frames):
    plain, changed = build(DecodingCtc), changing_logits(change)
    assert adapt(changed, clip(0, frames), **BOLD) == adapt(plain, clip(0, frames), **BOLD)
    assert torch.equal(changed.seen[-1].flatten(), plain.seen[-1].flatten())


def test_decode_may_change_its_argument():
    class Careless(Ctc):
        def decode(self, logits):
            return [self.spell(logits), logits.zero_()][:1]

    assert adapt(build(Careless), **BOLD) == adapt(build(Ctc), **BOLD)


@pytest.mark.filterwarnings("error")
def test_an_empty_hypothesis_stays_empty():
    assert adapt(changing_logits(lambda _: torch.zeros(0, 6)), blank=None) == dict.fromkeys(STEPS, "")


def test_blank_frames_leave_only_negative_sampling():
    logits = torch.tensor([[5 * math.log(3), 0.0]], dtype=torch.float64)  # p = (0.9, 0.1)
    assert Sgem.from_settings(settings()).loss(logits).item() == pytest.approx(-math.log(0.9))


def test_a_beta_of_one_is_the_limit():
    logits = build(Ctc).logits(clip(0))
    near = plain_loss(logits, 1 + 1e-7, 1).item()
    assert Sgem.from_settings(settings(beta=1.0)).loss(logits).item() == pytest.approx(near, abs=1e-6)


@pytest.mark.parametrize("form", ["sgem", "paper"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("changes", [{}, {"negative_threshold": 100}, {"temperature": 0.01}, {"beta": 1}])
def test_extreme_logits_give_finite_gradients(form, dtype, changes):
    rows = [[0, 6e4, -6e4, 0], [0, 0, 0, 0], [-6e4, -6e4, 6e4, 6e4], [0, 1, 0, 0]]
    logits = torch.tensor(rows, dtype=dtype, requires_grad=True)
    loss = Sgem.from_settings(settings(loss=form, **changes)).loss(logits)
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()


NAMES = "frontend, encoder, decoder, head"


@pytest.mark.parametrize(
    ("changes", "code", "values"),
    [
        ({"scope": "lips"}, "empty_scope", {"scope": "lips", "names": NAMES}),
        ({"frozen": ["frontend", "encoder"]}, "empty_scope", {"scope": "layernorm", "names": NAMES}),
        (
            {"scope": "x", "scopes": {"x": ["head", "ctc"]}},
            "unknown_prefix",
            {"prefix": "ctc", "names": NAMES},
        ),
        ({"frozen": ["video"]}, "unknown_prefix", {"prefix": "video", "names": NAMES}),
        ({"blank": 6}, "bad_blank", {"blank": "6", "classes": "6"}),
    ],
)
def test_wrong_settings_are_faults(changes, code, values):
    assert fault_of(build(Ctc), **changes) == (code, values)


@pytest.mark.parametrize(
    ("change", "code", "values"),
    [
        (lambda x: x.detach().numpy(), "bad_logits", {"found": "ndarray"}),
        (lambda x: x.long(), "bad_logits", {"found": "torch.int64"}),
        (lambda x: x.reshape(2, 6, 6), "bad_logits", {"found": "[2, 6, 6]"}),
        (lambda x: x[:, :1], "bad_logits", {"found": "[12, 1]"}),
        (lambda x: x.sum(), "bad_logits", {"found": "[]"}),
        (lambda x: x * math.nan, "non_finite_logits", {}),
        (lambda x: x + math.inf, "non_finite_logits", {}),
        (lambda x: x.detach(), "no_gradient", {"scope": "layernorm"}),
        (lambda x: x.detach().requires_grad_(), "no_gradient", {"scope": "layernorm"}),
    ],
)
def test_wrong_logits_are_faults(change, code, values):
    assert fault_of(changing_logits(change)) == (code, values)


@pytest.mark.parametrize("kind", [Ctc, DecodingCtc])
def test_a_last_step_that_diverges_is_a_fault(kind):
    model = changing_logits(lambda logits: logits + (0 * logits).sqrt(), kind)
    assert fault_of(model, steps=1) == ("non_finite_logits", {})


def test_a_model_without_torch_cannot_adapt():
    assert fault_of(SimpleNamespace()) == ("not_a_module", {"type": "SimpleNamespace"})


class Lips(nn.Module):
    """Has just enough weights to be reused. Counts its calls where `Reuse` cannot see it."""

    def __init__(self, finish):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 10_000), nn.Tanh(), nn.Linear(10_000, 6))
        self.register_buffer("gain", torch.ones(1))
        self.finish, self.counted = finish, SimpleNamespace(calls=0)

    def forward(self, frames, extra=None):
        self.counted.calls += 1
        return self.finish(self, self.gain * self.layers(frames), frames if extra is None else extra)


class Reader(nn.Module):
    def __init__(self, finish, use):
        super().__init__()
        self.lips, self.norm, self.use, self.seen = Lips(finish), nn.LayerNorm(6), use, []

    def logits(self, audio):
        return self.norm(self.use(self, torch.from_numpy(audio).double().reshape(-1, 4)))

    decode = Ctc.spell


def calls_of_lips(finish=lambda _, y, __: y, use=lambda m, x: m.lips(x), prepare=lambda _: None, clips=1):
    """Having checked that the logits are bit for bit those without reuse."""
    models = []
    for fewest in (math.inf, reuse.FEWEST_WEIGHTS):
        models.append(model := build(lambda: Reader(finish, use)))
        prepare(model)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reuse, "FEWEST_WEIGHTS", fewest)
            adapter = Adapter(model, settings(learning_rate=0.05), [])
        for _ in range(clips):
            adapter.adapt({"audio": clip(0, frames=3)})
        assert not any("forward" in vars(part) for part in (model.lips, model.norm))
    assert torch.equal(*(torch.stack(model.seen) for model in models))
    return model.lips.counted.calls


# Two steps that agree, and the last pass, which has no gradients.
REUSED, EVERY_PASS = 3, 11
Pair = namedtuple("Pair", "first second")


@dataclass
class Output(dict):
    hidden: torch.Tensor


def test_an_unchanging_part_is_reused_within_an_utterance_only():
    assert calls_of_lips() == REUSED
    assert calls_of_lips(clips=2) == 2 * REUSED


def test_each_input_and_mode_has_its_own_result():
    def use(model, x):
        with torch.no_grad():
            first = model.lips(x)
        return first + model.lips(x) * model.lips(frames=-x)

    assert calls_of_lips(use=use) == 2 + 2 + 2 + 1


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda y: y, lambda out: out.mul_(2)),
        (lambda y: {"all": [y, None]}, lambda out: out["all"].pop(0).add_(1)),
        (lambda y: Pair(y, y[0]), lambda out: out.second.add_(1) + out.first),
        (Output, lambda out: out.hidden.mul_(2)),
        (lambda y: y.bfloat16(), lambda out: out.double()),
    ],
)
def test_callers_may_change_a_reused_output(pack, unpack):
    assert calls_of_lips(lambda _, y, __: pack(y), lambda m, x: unpack(m.lips(x))) == REUSED


@pytest.mark.parametrize(
    "effect",
    [
        lambda *_: torch.rand(1),
        lambda *_: np.random.rand(),
        lambda *_: random.random(),
        lambda lips, _: lips.gain.data.mul_(1.1),
        lambda lips, _: setattr(lips, "passes", lips.counted.calls),
        lambda _, frames: frames.mul_(2),
    ],
)
def test_a_call_with_an_effect_is_repeated(effect):
    assert calls_of_lips(lambda lips, y, frames: (effect(lips, frames), y)[1]) == EVERY_PASS


@pytest.mark.parametrize(
    ("finish", "use"),
    [
        (lambda _, y, __: y, lambda m, x: m.lips(x + 0 * m.norm.bias[:4])),
        (lambda _, y, __: y, lambda m, x: m.lips(x + m.norm.bias[:4].detach())),
        (lambda _, y, __: SimpleNamespace(y=y), lambda m, x: m.lips(x).y),
        (lambda _, y, x: (y, x[0]), lambda m, x: (out := m.lips(x))[0] * out[1].mul_(2)[0] + x[0, 0]),
        (lambda _, y, kept: kept.append(y), lambda m, x: m.lips(x, kept := []) or kept[0]),
        (lambda _, y, c: setattr(c, "y", y), lambda m, x: m.lips(x, c := SimpleNamespace()) or c.y),
        (lambda _, y, __: y, lambda m, x: m.lips(x, x.to_sparse())),
        (lambda lips, y, _: y + lips.counted.calls * y**2, lambda m, x: m.lips(x)),
    ],
    ids=["gradient", "detached", "object", "view", "list cache", "object cache", "sparse", "hidden state"],
)
def test_a_call_that_cannot_be_replayed_is_repeated(finish, use):
    assert calls_of_lips(finish, use) == EVERY_PASS


@pytest.mark.parametrize(
    "change", [lambda lips: lips.gain.mul_(2), lambda lips: lips.layers[2].bias.add_(lips.layers[0].bias[:6])]
)
def test_a_part_changed_by_its_caller_is_computed_again(change):
    def use(model, x):
        model.passes = getattr(model, "passes", 0) + 1
        if model.passes == 5:
            change(model.lips)
        return model.lips(x)

    assert calls_of_lips(use=use) == REUSED + 2


def test_an_adapted_parameter_prevents_reuse_however_it_is_reached():
    def share(model):
        model.lips.layers[2].bias = model.norm.bias

    def enclose(model):
        model.lips.finish = lambda _, y, __: y + model.norm.bias.detach()

    assert calls_of_lips(prepare=share) == EVERY_PASS
    assert calls_of_lips(prepare=enclose, use=lambda m, x: m.lips(x) + m.lips(x)) == 2 * EVERY_PASS


@pytest.mark.parametrize(("name", "calls"), [("lips", REUSED), ("lips.layers.0", EVERY_PASS)])
def test_hooks_run_on_every_pass(name, calls):
    runs = []

    def hook(model):
        model.get_submodule(name).register_forward_hook(lambda *_: runs.append(1))

    assert (calls_of_lips(prepare=hook), len(runs)) == (calls, 2 * EVERY_PASS)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("convert", [torch.jit.script, torch.fx.symbolic_trace])
def test_a_compiled_part_is_left_alone(convert):
    assert calls_of_lips(prepare=lambda m: setattr(m.lips, "layers", convert(m.lips.layers))) == EVERY_PASS


@pytest.mark.parametrize(("limit", "value"), [("MOST_BYTES_KEPT", 300), ("FEWEST_WEIGHTS", 200_000)])
def test_large_results_and_small_parts_are_not_kept(monkeypatch, limit, value):
    monkeypatch.setattr(reuse, limit, value)
    assert calls_of_lips() == EVERY_PASS


def test_forward_keeps_its_signature_and_comes_back_after_an_exception():
    def use(model, _):
        raise KeyError(*inspect.signature(model.lips.forward).parameters)

    model = build(lambda: Reader(None, use))
    model.lips.forward = own = model.lips.forward
    with pytest.raises(KeyError, match="'frames', 'extra'"):
        adapt(model)
    assert model.lips.forward is own
