"""Sizes that are printed as expressions are, at any numbers, those that torch gives."""

import os
import random

import pytest
import torch

import nncheck
from tests.shape_tests.torch_oracle import HEADER

SEEDS = range(int(os.environ.get("SEEDS", "1")))
POINTS = [(2, 12, 8), (5, 24, 20), (7, 36, 12)]
"""Each is large enough for the slices, and divides where the code needs it to."""
EXPRESSIONS = """
x.view(n, -1)
x.reshape(n, 3, -1, h)
x.view(n, 3, c // 3, h).transpose(1, 2).reshape(n, -1, h)
x.view(-1, h // 2, 2)
x.flatten(1).unflatten(-1, (4, -1))
x.permute(2, 0, 1).unsqueeze(-2).expand(-1, -1, n + 1, -1)
x.repeat(2, 1, 3, n)
x.repeat_interleave(3, 1).movedim(0, -1)
x.unfold(2, 3, 2)
x @ x.mT
torch.bmm(x.transpose(1, 2), x).softmax(-1)
torch.einsum("bik,bjk->bij", x, x[:, 1:])
torch.cat([x, x[:, :2], x], 1)
torch.stack([x, x * 2], -1).sum((0, 2), keepdim=True)
x.chunk(3, 1)[2]
x.split([2, c - 2], 1)[1]
x.split(c // 2, 1)[1]
x.tensor_split(5, 1)[1]
x.max(1).indices
x.topk(h // 2).values
x[:, 1:-1, ::3]
x[..., 1::2]
x[-1, None, : c // 2, -h // 4 :]
x[:, : c - c // 3, : 2 * h]
x[:, -n:, n:]
x[torch.arange(n), :, 0]
x.narrow(1, 1, c - 2) + torch.ones(h)
torch.ones(100, h)[:c] * x
torch.arange(1, c, 5)
torch.arange(h, 0, -3)
torch.eye(c)[None].tril().diagonal(1, 1, 2)
torch.fft.irfft(torch.fft.rfft(x))
torch.meshgrid(torch.arange(c), torch.arange(h), indexing="xy")[0]
x.new_zeros(x.shape[:-1] + (x.numel() // c,))
einops.rearrange(x, "b (g d) (t p) -> (b g) t (p d)", g=3, p=2)
einops.repeat(x, "... h -> (r h) ...", r=n)
einops.pack([x, x[:, 0]], "b * h")[0]
""".strip().splitlines()


def printed(expressions, folder):
    """The sizes of each, for an input `x` of sizes `n, c, h`."""
    text = f"{HEADER}class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    text += (
        "        self.probe = nn.Identity()\n    def forward(self, x):\n        n, c, h = x.shape\n"
    )
    (path := folder / "model.py").write_text(
        text + "".join(f"        self.probe({each})\n" for each in expressions)
    )
    found = nncheck.shapes(path, inputs=["n,c,h"])
    assert not found.problems
    return [layer.outputs[0].sizes for layer in found.layers if layer.name == "probe"]


def test_the_sizes_of_operations_hold_at_any_numbers(tmp_path):
    names = {}
    exec(HEADER, names)
    for text, sizes in zip(EXPRESSIONS, printed(EXPRESSIONS, tmp_path), strict=True):
        assert sizes is not None and None not in sizes, text
        for point in POINTS:
            names |= dict(zip("nch", point, strict=True), x=torch.ones(point))
            told = tuple(eval(str(size), names) for size in sizes)
            assert told == eval(text, names).shape, (text, sizes)


def _arithmetic(draw, depth):
    if depth == 0 or draw.random() < 0.1:
        return draw.choice(["n", "c", "h", str(draw.randint(1, 9))])
    op = draw.choice(["+", "-", "*", "//", "//", "%"])
    right = draw.choice([2, 3, 4, 6, -2]) if op in ("//", "%") else _arithmetic(draw, depth - 1)
    return f"({_arithmetic(draw, depth - 1)} {op} {right})"


@pytest.mark.parametrize("seed", SEEDS)
def test_arithmetic_on_sizes_is_that_of_python(seed, tmp_path):
    draw = random.Random(seed)
    texts = [f"{_arithmetic(draw, draw.randint(1, 4))} + 100000" for _ in range(200)]
    found = printed([f"torch.empty({text})" for text in texts], tmp_path)
    known = [(text, size) for text, (size,) in zip(texts, found, strict=True) if size is not None]
    assert len(known) > 190
    for text, size in known:
        for _ in range(10):
            point = {name: draw.randint(1, 40) for name in "nch"}
            assert eval(str(size), point) == eval(text, point), (text, size)


def test_an_argument_that_is_divided_is_taken_to_leave_no_rest(project):
    (project.root / "model.py").write_text(
        f"{HEADER}class Model(nn.Module):\n"
        "    def __init__(self, dim):\n"
        "        super().__init__()\n"
        "        self.whole, self.gate = nn.Linear(dim, dim), nn.Linear(dim // 2, 1)\n"
        "    def forward(self, x):\n"
        "        one, other = self.whole(x).chunk(2, -1)\n"
        "        heads = self.whole(x).view(x.size(0), 8, x.size(-1) // 8)\n"
        "        return self.gate(one * other), self.whole(heads.flatten(1))\n"
    )
    assert "No findings" in project.nncheck("check", "--select", "shape").stdout
