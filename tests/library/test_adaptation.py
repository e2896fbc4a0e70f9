import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn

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
