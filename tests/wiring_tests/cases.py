"""The small programs in `programs/`.

One with a line `--` is the body of a constructor and of a `forward`. Any other is a whole file.
"""

import re
from pathlib import Path
from textwrap import indent

HEAD = """\
import copy
import math
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import Variable

"""
NET = """\
class Net(nn.Module):
    def __init__(self, n=3, p=0.5, flag=True, device="cpu", mean=(0.5, 0.5, 0.5, 0.5), given=None):
        super().__init__()
{}
    def forward(self, x, mask=None, state=None, train=False):
{}"""
MARK = re.compile(r"# (error|warning): (\S+)")


def _whole(text):
    bodies = re.split(r"^--\n", text, flags=re.MULTILINE)
    return HEAD + (NET.format(*(indent(body, " " * 8) for body in bodies)) if bodies[1:] else text)


def _read():
    for path in sorted(Path(__file__).with_name("programs").glob("*.txt")):
        _, *parts = re.split(r"^== (.*)\n", path.read_text(), flags=re.MULTILINE)
        for title, text in zip(parts[::2], parts[1::2], strict=True):
            yield re.sub(r"\W+", "_", f"{path.stem} {title}"), _whole(text)


CASES = dict(_read())
