import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional

from evaluator.checkpoints.runner.costs import count_macs, count_parameters
from evaluator.checkpoints.runner.faults import Fault
from tests.support.data import ROOT
from tests.support.tiny_models import on_one_thread

one_thread = pytest.fixture(on_one_thread, scope="module", autouse=True)

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::torch.jit.TracerWarning"
)

FRAMES, WIDTH, HIDDEN = 10, 8, 6
SEQUENCE = (1, FRAMES, WIDTH)
LINEAR = FRAMES * WIDTH * WIDTH
ATTENDING = 2 * FRAMES * FRAMES * WIDTH
GATE = FRAMES * HIDDEN * (WIDTH + HIDDEN)
UNAVAILABLE = {"macs": None, "total_macs": None}
UNCOUNTED = {"parameters": None, "trainable_parameters": None}


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x, need_weights=False)[0]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(WIDTH, HIDDEN, batch_first=True)

    def forward(self, x):
        return self.lstm(x)[0]


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.weight = function, nn.Parameter(torch.ones(WIDTH))

    def forward(self, x):
        return self.function(x, self.weight)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        x = self.project(x)
        return (x @ x.transpose(1, 2)).softmax(-1) @ x

    def encode(self, x):
        return self.forward(x)


def encoder_layer():
    return nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=True)


def attend(x, _):
    return functional.scaled_dot_product_attention(x, x[:, :, :4], x[:, :, :4])


LAYERS = {
    "convolution": (lambda: nn.Conv1d(4, 6, 3, stride=2), (1, 4, 21), 10 * 6 * 4 * 3),
    "grouped": (lambda: nn.Conv2d(4, 6, 3, padding=1, groups=2), (1, 4, 5, 5), 25 * 6 * 2 * 9),
    "depthwise": (
        lambda: nn.Sequential(nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.ReLU()),
        (1, 4, 5, 5),
        25 * 4 * 9,
    ),
    "transposed": (lambda: nn.ConvTranspose1d(4, 6, 8, stride=4, groups=2), (1, 4, 10), 10 * 4 * 3 * 8),
    "video": (lambda: nn.Conv3d(1, 2, 3), (1, 1, 4, 4, 4), 8 * 2 * 27),
    "resampled": (
        lambda: nn.Sequential(nn.Upsample(scale_factor=2.0, mode="linear"), nn.Conv1d(4, 1, 1)),
        (1, 4, 5),
        40,
    ),
    "lstm": (lambda: nn.LSTM(WIDTH, HIDDEN, batch_first=True), SEQUENCE, 4 * GATE),
    "deep lstm": (
        lambda: nn.LSTM(WIDTH, HIDDEN, 2, batch_first=True, bidirectional=True),
        SEQUENCE,
        2 * 4 * (GATE + FRAMES * HIDDEN * 3 * HIDDEN),
    ),
    "gru": (lambda: nn.GRU(WIDTH, HIDDEN, batch_first=True), SEQUENCE, 3 * GATE),
    "attention": (SelfAttention, SEQUENCE, 4 * LINEAR + ATTENDING),
    "transformer": (encoder_layer, SEQUENCE, 4 * LINEAR + ATTENDING + 2 * FRAMES * WIDTH * 16),
    "sdpa": (lambda: Applying(attend), (1, 2, FRAMES, WIDTH), 2 * 2 * FRAMES * 4 * WIDTH),
    "matrix by vector": (lambda: Applying(torch.matmul), (FRAMES, WIDTH), FRAMES * WIDTH),
    "dot": (lambda: Applying(torch.dot), (WIDTH,), WIDTH),
    "complex": (lambda: Applying(lambda x, w: x.cfloat() @ w.cfloat()), (FRAMES, WIDTH), 4 * FRAMES * WIDTH),
    "einsum": (lambda: Applying(lambda x, _: torch.einsum("btc,bsc->bts", x, x)), SEQUENCE, ATTENDING // 2),
}
FORMS = {
    "eager": lambda module, x: module,
    "traced": lambda module, x: torch.jit.trace(module, x, check_trace=False),
    "exported": lambda module, x: torch.export.export(module, (x,)).module(),
}


def macs(model, shape=SEQUENCE, frozen=()):
    return count_macs(model, lambda: model(torch.ones(shape)), frozen)


def both(count):
    return {"macs": count, "total_macs": count}


def switches():
    return torch.backends.mkldnn.enabled, torch.backends.mha.get_fastpath_enabled(), torch.is_grad_enabled()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layer", LAYERS)
def test_macs_equal_the_arithmetic(layer, form):
    make, shape, expected = LAYERS[layer]
    x = torch.ones(shape)
    model = FORMS[form](make().eval(), x)
    with torch.no_grad():
        for _ in range(3):  # TorchScript fuses kernels after a few runs.
            model(x)
    assert macs(model, shape) == both(expected)
    assert count_macs(model, torch.inference_mode()(lambda: model(x)), []) == both(expected)


def test_scripted_layers_are_right_or_unavailable():
    assert macs(torch.jit.script(Recurrent().eval())) == both(4 * GATE)
    assert macs(torch.jit.script(encoder_layer().eval())) in (both(LAYERS["transformer"][2]), UNAVAILABLE)


@pytest.mark.parametrize("frozen", ["video", "video.", "vid"])
@pytest.mark.parametrize("method", ["__call__", "encode"])
def test_a_frozen_module_is_left_out_however_it_is_entered(method, frozen):
    model = SimpleNamespace(video=Attending(), audio=Attending(), head=nn.Linear(WIDTH, WIDTH))

    def extract():
        return model.head(model.audio(getattr(model.video, method)(torch.ones(SEQUENCE))))

    expected = {"macs": 2 * LINEAR + ATTENDING, "total_macs": 3 * LINEAR + 2 * ATTENDING}
    assert count_macs(model, extract, [frozen]) == expected


@pytest.mark.parametrize("form", ["traced", "exported"])
def test_frozen_graphs_and_their_parts(form):
    def compiled(*layers):
        return FORMS[form](nn.Sequential(*layers).eval(), torch.ones(SEQUENCE))

    whole = nn.Sequential(compiled(Attending()), Attending())
    assert macs(whole, frozen=["0"]) == {"macs": LINEAR + ATTENDING, "total_macs": 2 * (LINEAR + ATTENDING)}
    with_weights = compiled(nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1))
    assert macs(with_weights, frozen=["0"]) == {"macs": FRAMES * WIDTH, "total_macs": LINEAR + FRAMES * WIDTH}
    unclear = compiled(Attending(), nn.Linear(WIDTH, WIDTH))
    assert macs(unclear, frozen=["0"]) == {"macs": None, "total_macs": 2 * LINEAR + ATTENDING}


def test_work_that_cannot_be_counted_makes_macs_unavailable():
    linear, bilinear, x = nn.Linear(WIDTH, WIDTH), nn.Bilinear(WIDTH, WIDTH, 2), torch.ones(SEQUENCE)
    model = nn.ModuleList([linear, bilinear])
    assert count_macs(model, lambda: bilinear(linear(x), x), []) == UNAVAILABLE
    assert count_macs(model, lambda: x.numpy() @ linear.weight.detach().numpy(), []) == UNAVAILABLE
    with ThreadPoolExecutor(1) as pool:
        assert count_macs(model, lambda: pool.submit(linear, linear(x)).result(), []) == UNAVAILABLE


def test_quantised_weights_are_not_undercounted():
    layers = nn.Sequential(nn.Conv1d(FRAMES, FRAMES, 1), nn.Linear(WIDTH, WIDTH))
    model = torch.ao.quantization.quantize_dynamic(layers.eval())
    for each in (model, torch.jit.script(model)):
        assert (macs(each), count_parameters(each, [])) == (UNAVAILABLE, UNCOUNTED)


def test_weights_frozen_into_a_script_are_not_undercounted():
    make, shape, expected = LAYERS["grouped"]
    model = torch.jit.freeze(torch.jit.script(make().eval()))
    assert (macs(model, shape), count_parameters(model, [])) == (both(expected), UNCOUNTED)
    assert macs(torch.jit.optimize_for_inference(model), shape) in (both(expected), UNAVAILABLE)


def test_a_model_that_is_partly_onnx_is_not_undercounted():
    from onnxruntime import InferenceSession

    model = nn.Linear(WIDTH, WIDTH)
    model.session = InferenceSession.__new__(InferenceSession)
    assert (macs(model), count_parameters(model, [])) == (UNAVAILABLE, UNCOUNTED)


def test_switches_are_restored_and_the_models_error_comes_through():
    before, model = switches(), nn.Linear(WIDTH, WIDTH)
    macs(model)
    assert switches() == before
    with pytest.raises(ZeroDivisionError):
        count_macs(model, lambda: 1 / 0, [])
    assert switches() == before


def test_shared_parameters_count_once():
    model = nn.ModuleDict({name: nn.Linear(4, 4) for name in ("video", "video_gate", "audio", "tied")})
    model.tied.weight = model.audio.weight
    model.audio.bias.requires_grad = False
    assert count_parameters(model, []) == {"parameters": 64, "trainable_parameters": 60}
    assert count_parameters(model, ["video"]) == {"parameters": 64, "trainable_parameters": 40}
    assert count_parameters(model, ["tied"]) == {"parameters": 64, "trainable_parameters": 40}


@pytest.mark.parametrize("form", FORMS)
def test_parameters_of_a_graph(form):
    model = FORMS[form](nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1)), torch.ones(4))
    assert count_parameters(model, ["0"]) == {"parameters": 25, "trainable_parameters": 5}


def test_a_misspelt_frozen_prefix_is_a_fault():
    with pytest.raises(Fault, match="unknown_prefix"):
        count_parameters(Attending(), ["lips"])


def test_a_model_without_torch_has_no_figures_and_imports_none():
    program = (
        "import sys; from runner import adaptation, costs;"
        "print({**costs.count_parameters(object(), ['a']), **costs.count_macs(object(), list, ['a'])});"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=ROOT / "evaluator/checkpoints", text=True
    )
    assert printed.strip() == str({**UNCOUNTED, **UNAVAILABLE})
