"""The rules for einops agree with it on generated patterns."""

import math
import os
import random

import pytest

import nncheck
from tests.shape_tests.drawing import tensor
from tests.shape_tests.torch_oracle import judge

SEEDS = range(int(os.environ.get("SEEDS", "1")))


def _grouped(draw, names):
    groups = []
    for name in names:
        if groups and draw.random() < 0.3 and "..." not in (name, *groups[-1]):
            groups[-1].append(name)
        else:
            groups.append([name])
    return groups


def _written(groups):
    return " ".join(group[0] if len(group) == 1 else f"({' '.join(group)})" for group in groups)


def _pattern_case(draw):
    def rarely():
        return draw.random() < 0.06

    kind = draw.choice(["rearrange", "reduce", "repeat"])
    sizes = {name: draw.randint(1, 4) for name in ("b", "c", "h", "width", "new")} | {"1": 1}
    names = draw.sample(["b", "c", "h", "width", "1", "..."], draw.randint(1, 5))
    left, kept = _grouped(draw, names), draw.sample(names, len(names))
    if kind == "reduce" or rarely():
        kept.pop()
    if kind == "repeat" or rarely():
        kept.insert(
            draw.randint(0, len(kept)), draw.choice(["new", "2"] if kind == "repeat" else ["new"])
        )
    right = _grouped(draw, kept)
    if "..." in kept and draw.random() < 0.3:
        right = [["...", "1"] if group == ["..."] else group for group in right]
    shape = [2] * rarely()
    for group in left:
        is_rest = group == ["..."]
        shape += (
            [3] * draw.randint(0, 2) if is_rest else [math.prod(map(sizes.get, group)) + rarely()]
        )
    told = [name for group in left for name in group[draw.random() < 0.7 :]] + ["new"] * (
        "new" in kept
    )
    given = [repr(f"{_written(left)} -> {_written(right)}")]
    given += [repr(draw.choice(["mean", "sum", "max"]))] * (kind == "reduce")
    given += [f"{name}={sizes[name]}" for name in told if name.isalpha() and not rarely()]
    data = f"[{tensor(shape[1:])}] * {shape[0]}" if shape and rarely() else tensor(shape)
    if kind != "repeat" and data[0] != "[" and draw.random() < 0.3:
        return f"einops.layers.torch.{kind.title()}({', '.join(given)})({data})"
    return f"einops.{kind}({data}, {', '.join(given)})"


def _other_cases(draw):
    def some(*sizes):
        return tensor([size + (draw.random() < 0.1) for size in sizes])

    pair = f"[{some(2, 3)}, {some(2, 4, 5, 3)}, {some(2, 4, 3)}]"
    yield f"einops.pack({pair}, 'b * d')[0]"
    yield f"x, rests = einops.pack([{some(2, 3)}, {some(4, 2, 3)}], '* d'); x"
    yield f"einops.unpack(*einops.pack([{some(2, 4, 5)}, {tensor([2])}][:1], 'b *'), 'b *')"
    yield f"einops.einsum({some(2, 3)}, {some(3, 4)}, 'row inner, inner out -> out row')"
    yield f"einops.einsum({some(5, 2, 3)}, {some(3)}, '... n d, d -> ... n')"
    yield f"nn.Sequential(einops.layers.torch.Rearrange('a (b c) -> c a b', b=2))({some(2, 6)})"


def cases(seed):
    draw = random.Random(seed)
    return [_pattern_case(draw) for _ in range(250)] + [
        case for _ in range(6) for case in _other_cases(draw)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_sizes_and_refusals_are_those_of_einops(seed, tmp_path):
    verdicts = judge(cases(seed), tmp_path)
    assert verdicts.wrong == verdicts.unknown == verdicts.missed == []
    assert verdicts.accepted > verdicts.refused > 30


def test_a_layer_of_einops_is_listed_with_its_sizes_and_no_parameters(tmp_path):
    (path := tmp_path / "model.py").write_text(
        "from einops.layers.torch import Rearrange, Reduce\n"
        "from torch import nn\n"
        "def model():\n"
        "    patches = Rearrange('b c (h p) (w q) -> b (h w) (p q c)', p=4, q=4)\n"
        "    return nn.Sequential(patches, nn.Linear(48, 8), Reduce('b n d -> b d', 'mean'))\n"
    )
    found = nncheck.shapes(path, model="model", inputs=["n,3,32,32"])
    assert [(each.kind, each.outputs[0].sizes, each.parameters) for each in found.layers] == [
        ("Sequential", ("n", 8), 392),
        ("Rearrange", ("n", 64, 48), 0),
        ("Linear", ("n", 64, 8), 392),
        ("Reduce", ("n", 8), 0),
    ]
