"""SGEM as its formulas are printed, one run for one number of steps, sharing no code with the product."""

import math


def settings(**changes):
    return {
        "scope": "layernorm",
        "steps": 10,
        "blank": 0,
        "loss": "sgem",
        "temperature": 2.5,
        "negative_threshold": 0.4,
        "learning_rate": None,
        "final_learning_rate": None,
        "beta": None,
        "negative_weight": None,
        "scopes": {},
        **changes,
    }


def plain_loss(logits, beta, weight, blank=0, form="sgem"):
    p, q = (logits / 2.5).softmax(-1), logits.softmax(-1)
    entropy = (p**beta).sum(-1).log() / (1 - beta)
    negative = p * (q < 0.4 / logits.shape[-1])
    if form == "paper":
        return entropy.mean() + weight * -(1 - negative).log().sum(-1).mean()
    if blank is not None:
        entropy = entropy[logits.argmax(-1) != blank]
    return (entropy.mean() if len(entropy) else 0) + weight * -(1 - negative.sum(-1)).log().mean()


def adapt_plainly(model, network, parameters, audio, steps, first_rate, last_rate, beta, weight, **loss):
    import torch

    network.requires_grad_(False)
    originals = [parameter.clone() for parameter in parameters]
    for parameter in parameters:
        parameter.requires_grad_(True)
    optimizer = torch.optim.AdamW(parameters, weight_decay=0)
    for step in range(steps):
        cosine = (1 + math.cos(math.pi * step / 10)) / 2
        optimizer.param_groups[0]["lr"] = last_rate + (first_rate - last_rate) * cosine
        plain_loss(model.logits(audio), beta, weight, **loss).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        text = model.transcribe(audio)
        for parameter, original in zip(parameters, originals, strict=True):
            parameter.copy_(original)
    return text
