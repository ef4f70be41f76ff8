"""Small programs, and what the real TorchScript compiler says about each.

Run as a script on a folder, it prints the verdict on each Python file there as JSON.
"""

import importlib.util
import json
import sys
import textwrap
import warnings
from pathlib import Path

PRELUDE = """\
import collections, dataclasses, enum, functools, math, random, warnings
from collections import OrderedDict
from typing import Annotated, Any, Callable, Dict, Final, Iterable, List, Literal, NamedTuple
from typing import NoReturn, Optional, Sequence, Set, Tuple, TypeVar, Union, cast
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.jit.annotations import BroadcastingList2
"""


def programs():
    """Each program of `programs/`, whole, by its short form.

    A line of functions.txt or a paragraph of bodies.txt defines a function `f`. A paragraph of
    modules.txt is the body of a class `M`, where `init:` stands for `__init__` and the head of
    `forward(self, x)`.
    """
    folder = Path(__file__).with_name("programs")
    functions = (folder / "functions.txt").read_text().splitlines()
    functions += (folder / "bodies.txt").read_text().strip().split("\n\n")
    found = {text: f"{PRELUDE}{text}\ntorch.jit.script(f)\n" for text in functions}
    for text in (folder / "modules.txt").read_text().strip().split("\n\n"):
        head, _, rest = text.partition("init: ")
        setup, _, rest = rest.partition("\n")
        body = f"{head}def __init__(self):\n    super().__init__()\n    {setup}\n"
        body += f"def forward(self, x):\n{rest}"
        module = f"class M(nn.Module):\n{textwrap.indent(body, '    ')}"
        found[text] = f"{PRELUDE}{module}\ntorch.jit.script(M())\n"
    return found


def failure(path):
    """What running a file raises, or None."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:150]}"
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    verdicts = {path.name: failure(path) for path in sorted(folder.glob("*.py"))}
    (folder / "verdicts.json").write_text(json.dumps(verdicts))
