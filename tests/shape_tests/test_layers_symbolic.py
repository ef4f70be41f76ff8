"""The sizes that layers give as expressions are, at any numbers, those of torch and of nnref."""

import itertools

import pytest

import nncheck
import nnref
from tests.shape_tests.torch_oracle import HEADER

EXPRESSIONS = """
nn.Conv2d(3, 8, 7, 2, 3)(x)
nn.Conv2d(3, 6, (3, 2), (2, 3), dilation=2, groups=3)(nn.Conv2d(3, 3, 4, padding="same")(x))
nn.MaxPool2d(3, 2, 1)(nn.AvgPool2d(2, ceil_mode=True)(nn.Conv2d(3, 4, 3, 2)(x)))
nn.ConvTranspose2d(3, 2, 3, 2, 1, 1)(nn.Conv2d(3, 3, 3, 2, 1)(x))
nn.MaxUnpool2d(2)(*nn.MaxPool2d(2, return_indices=True)(x))
nn.AdaptiveAvgPool2d((None, 2))(nn.BatchNorm2d(3)(x))
nn.FractionalMaxPool2d(2, output_ratio=(0.5, 0.25))(x)
nn.Upsample(scale_factor=1.5)(nn.ReflectionPad2d((1, 2, 0, 3))(x))
F.interpolate(F.max_pool2d(x, 4), size=x.shape[2:], mode="bilinear")
F.pad(x, (0, -w % 8, 0, -h % 8))
nn.Flatten()(nn.PixelShuffle(2)(nn.Conv2d(3, 8, 1)(x)))
F.fold(F.unfold(x, 3, padding=1, stride=2), (h, w), 3, padding=1, stride=2)
nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True)(x.flatten(2).mT)[0]
nn.GRU(3, 5, 2)(x.flatten(2).mT)[1]
nn.MultiheadAttention(3, 3, add_zero_attn=True)(*[x.flatten(2).mT] * 3)[1]
F.scaled_dot_product_attention(x, x[:, :, 1:], x[:, :, 1:, 2:])
nn.Linear(w, h + 1)(nn.LayerNorm((h, w))(x))
nn.Embedding(2, 4)(x.long())
F.cross_entropy(x, x[:, 0].long(), reduction="none")
F.grid_sample(x, F.affine_grid(torch.ones(n, 2, 3), (n, 3, w, 2 * h)))
""".strip().splitlines()
POOLS = [
    f"F.{name}(x, {kernel}, {stride}, {padding}, {dilation}ceil_mode={rounds_up})"
    for name, dilation in (("avg_pool2d", ""), ("max_pool2d", "1, "), ("max_pool2d", "2, "))
    for kernel, stride, rounds_up in itertools.product((1, 2, 3, 4), (1, 2, 3, 5), (False, True))
    for padding in range(kernel // 2 + 1)
]


def compare(expressions, points, names, folder):
    text = f"{HEADER}class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    text += "        self.probe = nn.Identity()\n    def forward(self, x):\n"
    text += "        n, _, h, w = x.shape\n"
    (path := folder / "model.py").write_text(
        text + "".join(f"        self.probe({each})\n" for each in expressions)
    )
    found = nncheck.shapes(path, inputs=["n,3,h,w"])
    assert not found.problems
    told = [layer.outputs[0].sizes for layer in found.layers if layer.name == "probe"]
    for (text, sizes), (n, h, w) in itertools.product(zip(expressions, told, strict=True), points):
        assert sizes is not None and None not in sizes, text
        names |= {"n": n, "h": h, "w": w, "x": names["torch"].ones(n, 3, h, w)}
        assert tuple(eval(str(size), names) for size in sizes) == eval(text, names).shape, text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_sizes_of_layers_are_those_of_torch(tmp_path):
    exec(HEADER, names := {})
    compare(EXPRESSIONS, [(2, 12, 13), (3, 14, 19), (2, 23, 16)], names, tmp_path)


def test_the_sizes_of_pools_are_those_of_nnref(tmp_path):
    names = {"torch": nnref, "F": nnref.nn.functional}
    compare(POOLS, [(1, 7, 8), (1, 9, 10), (1, 11, 12)], names, tmp_path)
