"""What can go wrong with a bundle, in words for its author."""

from collections import defaultdict
from collections.abc import Mapping

from evaluator.messages import Refusal, gettext_noop, printable

LONGEST_VALUE = 1000

SENTENCES = {
    "no_load": gettext_noop(
        "model.py defines no load(folder, device). Add it, or to send outputs, leave model.py out."
    ),
    "no_method": gettext_noop("The %(type)s that load() returned has no method %(method)s. Add it."),
    "no_logits": gettext_noop(
        "The model has no method logits, which adaptation needs. Add it, or set steps = 0 under [adaptation] "
        "in bundle.toml."
    ),
    "input_not_offered": gettext_noop(
        "%(method)s() takes %(name)s, which is not on offer here. Take only from: %(offered)s."
    ),
    "missing_package": gettext_noop(
        "The runtime has no package %(name)s. List it in requirements.txt, and run: avb pack"
    ),
    "raised": gettext_noop("The bundle raised %(error)s"),
    "allocation_failed": gettext_noop("The bundle ran out of memory: %(error)s"),
    "not_text": gettext_noop("%(method)s() returned a %(type)s. Return a str."),
    "not_samples": gettext_noop("%(method)s() returned a %(type)s. Return an array or tensor of floats."),
    "not_mono": gettext_noop("%(method)s() returned the shape %(shape)s. Return one channel: [samples]."),
    "not_a_module": gettext_noop("Adaptation needs a torch.nn.Module, but load() returned a %(type)s."),
    "empty_scope": gettext_noop(
        "The scope %(scope)s holds no parameters. Give its prefixes under [adaptation.scopes] in "
        "bundle.toml. The model has: %(names)s."
    ),
    "unknown_prefix": gettext_noop(
        "No parameter's name starts with %(prefix)s. Correct it in bundle.toml. The model has: %(names)s."
    ),
    "bad_logits": gettext_noop("logits() returned %(found)s. Return a tensor of [frames, classes]."),
    "non_finite_logits": gettext_noop("logits() returned NaN or infinite values. Lower the learning rate."),
    "bad_blank": gettext_noop(
        "blank is %(blank)s, but the logits have %(classes)s classes. Correct it in bundle.toml."
    ),
    "no_gradient": gettext_noop(
        "No gradient reaches the scope %(scope)s from logits(). Take no_grad and detach out of that method."
    ),
}


class BundleFailure(Refusal):
    """The bundle went wrong while it ran. After hidden input, the message is for organizers only."""


def garbled() -> BundleFailure:
    template = gettext_noop(
        "The bundle's reply was far too large or could not be read. Check what it returns, and leave the "
        "runner's pipes alone."
    )
    return BundleFailure("garbled_reply", template)


def reported(code: str, values: Mapping[str, object]) -> BundleFailure:
    """From the runner's reply, which the bundle may have written."""
    shown = defaultdict(
        str, {name: printable(" ".join(str(v).split())[:LONGEST_VALUE]) for name, v in values.items()}
    )
    SENTENCES[code] % shown  # Adds a blank for each value that is absent.
    return BundleFailure(code, SENTENCES[code], **shown)
