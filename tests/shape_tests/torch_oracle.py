"""Hold the rules for sizes to torch: run expressions, and analyse a model that has them all."""

import warnings
from dataclasses import dataclass

import torch

import nncheck

HEADER = """import einops
import einops.layers.torch
import torch
from torch import nn
from torch.nn import functional as F
"""


@dataclass
class Verdicts:
    """Each list holds texts that start with an expression."""

    wrong: list[str]
    """A size or a dtype differs from torch's, or what torch accepts is refused."""
    unknown: list[str]
    """torch accepts it, and some size is not known."""
    missed: list[str]
    """torch raises, and nothing is reported."""
    accepted: int = 0
    refused: int = 0


def judge(expressions, folder):
    """Each expression is one line, and gives a tensor or nested tuples or lists of them.

    Statements may come before it, each followed by "; ".
    """
    expressions = list(dict.fromkeys(expressions))
    head = f"{HEADER}class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    head += "".join(f"        self.p{n} = nn.Identity()\n" for n in range(len(expressions)))
    head += "    def forward(self):\n"
    parts = (text.rpartition("; ") for text in expressions)
    body = "".join(f"        {a}{b}self.p{n}(({last}))\n" for n, (a, b, last) in enumerate(parts))
    (path := folder / "model.py").write_text(head + body)
    found = nncheck.shapes(path)
    told = {layer.name: layer.outputs for layer in found.layers}
    refusals = {each.line - head.count("\n") - 1: each.message for each in found.problems}
    verdicts, names = Verdicts([], [], []), {}
    exec(HEADER, names)
    for number, text in enumerate(expressions):
        real, ours = _run(text, names), told[f"p{number}"]
        if isinstance(real, Exception):
            verdicts.refused += 1
            verdicts.missed += [f"{text}: {real}"[:300]] * (number not in refusals)
            continue
        verdicts.accepted += 1
        if number in refusals:
            verdicts.wrong.append(f"{text}: {refusals[number]}")
        elif len(ours) == len(real) or all(each.sizes is not None for each in ours):
            if len(ours) != len(real) or not all(map(_agrees, ours, real)):
                verdicts.wrong.append(f"{text}: {ours}, not {[(t.shape, t.dtype) for t in real]}")
            elif any(each.sizes is None or None in each.sizes for each in ours):
                verdicts.unknown.append(text)
        else:
            verdicts.unknown.append(text)
    return verdicts


def _run(text, names):
    try:
        with warnings.catch_warnings(action="ignore"):
            before, _, last = text.rpartition("; ")
            exec(before, names)
            return list(_tensors(eval(last, names)))
    except Exception as error:
        return error


def _tensors(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors(item)


def _agrees(ours, real):
    sizes = real.shape if ours.sizes is None else ours.sizes
    is_same = all(size in (None, true) for size, true in zip(sizes, real.shape, strict=False))
    return is_same and len(sizes) == real.ndim and ours.dtype in (None, str(real.dtype)[6:])
