"""Bad calls get torch's exception class, and a message with the offending value.

These calls break the annotations on purpose.
"""

import numpy as np
import pytest

import nnref
from tests.nnref_tests.support import Raised, agree, outcome

POOLING = {
    "F.max_pool{}d(x, 9)": "(9,",
    "F.max_pool{}d(x, 0)": "(0,",
    "F.max_pool{}d(x, 2.5)": "2.5",
    "F.max_pool{}d(x, (2,) * 4)": "(2, 2, 2, 2)",
    "F.max_pool{}d(x, 2, -3)": "-3",
    "F.max_pool{}d(x, 2, 1, 4)": "(4,",
    "F.max_pool{}d(x, 2, 1, -1)": "-1",
    "F.max_pool{}d(x, 2, dilation=0)": "dilation",
    "F.max_pool{}d(x, 2, ceil_mode=1)": "ceil_mode",
    "F.max_pool{}d(x.numpy(), 2)": "numpy.ndarray",
    "F.max_pool{}d(x.bool(), 2)": "not bool",
    "F.max_pool{}d(x[:, :0], 2)": "[2, 0, 5",
    "F.avg_pool{}d(x[0, 0], 2)": "[5",
    "F.avg_pool{}d(x[None], 2)": "[1, 2, 3",
    "F.avg_pool{}d(x.int(), 2)": "int32",
    "F.avg_pool{}d(x, 2, divisor_override=0)": "divisor_override",
    "F.lp_pool{}d(x, 0, 2)": "norm_type",
    "F.lp_pool{}d(x, 2, (2,))": "(2,)",
    "F.adaptive_avg_pool{}d(x, -2)": "-2",
    "F.adaptive_avg_pool{}d(x, 2**62)": "does not fit",
    "F.adaptive_avg_pool{}d(x.requires_grad_(), 0).sum().backward()": "no gradient",
    "F.adaptive_max_pool{}d(x.requires_grad_(), 0).sum().backward()": "no gradient",
    "F.adaptive_max_pool{}d(x, (2,) * 7)": "(2, 2",
    "F.adaptive_max_pool{}d(x[..., :0], 2)": "0]",
    "F.max_unpool{}d(x, x.long() * 1000, 2)": "index 1000",
    "F.max_unpool{}d(x, -x.long(), 2)": "index -1",
    "F.max_unpool{}d(x, x.int(), 2)": "int32",
    "F.max_unpool{}d(x, x.long()[:1], 2)": "[1, 3",
    "F.max_unpool{}d(x, x.long(), 2, 2, 9)": "-8",
    "F.max_unpool{}d(x, x.long(), 2, output_size=x.shape)": "between 8 and 12",
    "F.max_unpool{}d(x, x.long(), 2, output_size=[9] * 6)": "[9, 9",
    "F.fractional_max_pool{}d(x, 2)": "output_ratio",
    "F.fractional_max_pool{}d(x, 2, 7)": "(7, 7",
    "F.fractional_max_pool{}d(x, 2, 2, _random_samples=lib.rand(2, 3, 4))": "[2, 3, 4]",
    "F.fractional_max_pool{}d(x, 2, output_ratio=1.5)": "",
    "nn.FractionalMaxPool{}d(2, output_ratio=1.5)": "1.5",
    "nn.FractionalMaxPool{}d(2, 2, 0.5)": "exactly one",
}
OTHERS = {
    "nn.Linear(4, 2)(x)": "[2, 3, 5, 5]",
    "nn.Linear(5, 2)(x.double())": "float64",
    "nn.Conv2d(4, 2, 1)(x)": "[2, 3, 5, 5]",
    "nn.Conv2d(3, 2, 7)(x)": "(7, 7)",
    "nn.Conv2d(3, 2, 1)(x.double())": "float64",
    "nn.Conv2d(3, 2, 1, groups=2)": "groups=2",
    "nn.Conv2d(3, 2, 1, 2, 'same')": "same",
    "nn.Conv2d(3, 2, 1, padding_mode='edge')": "edge",
    "nn.BatchNorm1d(3)(x)": "[2, 3, 5, 5]",
    "nn.BatchNorm2d(4)(x)": "float32[4]",
    "nn.BatchNorm1d(3)(x[:1, :, 0, 0])": "more than one value",
    "nn.GroupNorm(2, 3)": "2 groups",
    "nn.LayerNorm(4)(x)": "[4]",
    "nn.init.xavier_normal_(x[0, 0, 0])": "[5]",
    "nn.init.kaiming_normal_(x, mode='in')": "'in'",
    "nn.init.calculate_gain('gelu')": "gelu",
    "F.one_hot(x.long(), 1)": "0 to 0",
    "F.binary_cross_entropy_with_logits(x, x[0])": "[3, 5, 5]",
    "nn.Dropout(1.5)": "1.5",
    "nn.ReLU().train(1)": "not 1",
    "nn.ReLU().register_parameter('p', x)": "'p'",
    "nn.ReLU().register_buffer(3, x)": "3",
    "nn.ReLU().add_module('m', x)": "'m'",
    "nn.ReLU().load_state_dict([])": "list",
    "nn.Linear(1, 2).load_state_dict({'weight': x})": "[2, 3, 5, 5] in the state",
    "nn.Sequential([nn.ReLU()])": "list",
    "nn.Sequential().insert(0, 3)": "int",
    "nn.Sequential() + [nn.ReLU()]": "list",
    "nn.ModuleList(3)": "int",
    "nn.ModuleDict([('a', 1, 2)])": "3",
    "nn.Parameter(x.long())": "int64",
    "F.cross_entropy(x[..., 0, 0], lib.tensor([0, 3]))": "target 3",
    "F.cross_entropy(x[..., 0, 0], lib.tensor([0]))": "[1]",
    "lib.sqrt(x.numpy())": "numpy.ndarray",
    "x + 'text'": "str",
    "lib.from_numpy(np.array(['a']))": "<U1",
}


def check(call, words, rank):
    def probe(lib):
        x = lib.ones(2, 3, *[5] * rank)
        return eval(call, {"lib": lib, "nn": lib.nn, "F": lib.nn.functional, "np": np, "x": x})

    assert isinstance(agree(probe, may_raise=True, label=call), Raised)
    assert words in outcome(probe, nnref).message


@pytest.mark.parametrize("call", POOLING)
def test_pooling(call):
    for rank in (2, 3) if "ractional" in call else (1, 2, 3):
        check(call.format(rank), POOLING[call], rank)


@pytest.mark.parametrize("call", OTHERS)
def test_others(call):
    check(call, OTHERS[call], 2)
