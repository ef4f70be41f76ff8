"""Asks torch what `torch.export` and `torch.compile` make of a snippet of `forward`."""

import contextlib
import io
import itertools
import logging
import random
import re
import sys
import textwrap
import types
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch._dynamo

_IMPORTS = {
    "np": "import numpy as np",
    "scipy": "import scipy.optimize",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "logger": "import logging\nlogger = logging.getLogger(__name__)",
}
_PARAMETERS = "x: torch.Tensor, mask: torch.BoolTensor, index: torch.LongTensor"
_SIZES = (4, 8, 12)
_numbers = itertools.count()


class Snippet(NamedTuple):
    """Bodies for `forward(self, x, mask, index)` and for `__init__`.

    `x` holds 4 by 6 floats between 0 and 1, `mask` 4 bools of which 3 are true, and `index` the
    ints 3, 2, 2, 1. `torch`, `nn`, `F`, `np`, `logger` and the standard library need no import.
    A body that does not end in `return` returns `x + 1`.
    """

    forward: str
    init: str = ""
    is_dynamic: bool = False
    """Whether the first axis of the arguments may have any size."""
    top: str = ""
    """Definitions that stand above the class."""


def source(snippet, class_name="Model"):
    """A file that defines the snippet's module."""
    snippet = _as_snippet(snippet)
    forward, init = (textwrap.dedent(body).strip() for body in (snippet.forward, snippet.init))
    if not forward.splitlines()[-1].startswith("return "):
        forward += "\nreturn x + 1"
    names = dict.fromkeys(
        re.findall(r"(?<![\w.])(\w+)\.", f"torch.nn {init} {forward} {snippet.top}")
    )
    known = (name for name in names if name in {"torch", *_IMPORTS, *sys.stdlib_module_names})
    return "\n".join(
        [
            *(_IMPORTS.get(name, f"import {name}") for name in known),
            snippet.top,
            f"\n\nclass {class_name}(torch.nn.Module):",
            "    def __init__(self):",
            textwrap.indent(f"super().__init__()\n{init}".strip(), " " * 8),
            f"\n    def forward(self, {_PARAMETERS}):",
            textwrap.indent(forward, " " * 8) + "\n",
        ]
    )


def outcome(snippet, target):
    """The `Outcome` of a snippet, or of a body for `forward`. Python must be able to run it."""
    snippet = _as_snippet(snippet)
    judge = _exported if target == "export" else _compiled
    with _contained(), _without_diagnostics():
        build = _define(snippet)
        build()(*_arguments())
        return judge(build, snippet.is_dynamic)


def over_calls(snippet, target):
    """The `Outcome` of a snippet that keeps something, when it is called again and again."""
    with _contained(), _without_diagnostics():
        build = _define(snippet)
        if target == "compile":
            return (
                "recompiles" if len(_graphs(build, [4] * 4, False, fullgraph=True)) == 4 else "fine"
            )
        try:
            program = torch.export.export(build(), _arguments()).run_decompositions({}).module()
        except Exception:
            return "refused"
        pairs = [(model(*_arguments()), model(*_arguments()))[1] for model in (build(), program)]
        return "fine" if torch.equal(*pairs) else "frozen"


def run(snippet):
    """The result of a snippet in plain Python."""
    with _contained():
        return _define(_as_snippet(snippet))()(*_arguments())


def _exported(build, is_dynamic):
    sizes = [{0: torch.export.Dim.AUTO}] * 3 if is_dynamic else None
    model = build()
    try:
        with _validating_distributions():
            program = torch.export.export(model, _arguments(), dynamic_shapes=sizes)
    except Exception:
        return "fixed" if is_dynamic and _exported(build, False) == "fine" else "refused"
    if is_dynamic:
        larger = _arguments(_SIZES[-1])
        build()(*larger)
        try:
            program.module()(*larger)
        except (AssertionError, RuntimeError):
            return "fixed"
    if not _varies(build):
        return "fine"
    exported = program.module()
    return "fine" if _varies(lambda: exported) else "frozen"


def _varies(build):
    """Whether the result depends on more than the arguments and torch's seed."""
    results = set()
    for _ in range(2):
        torch.default_generator.manual_seed(0)
        result = build()(*_arguments())
        results.add(repr(result.tolist()) if type(result) is torch.Tensor else None)
    return len(results) > 1


def _compiled(build, is_dynamic):
    sizes = _SIZES if is_dynamic else _SIZES[:1]
    try:
        whole = _graphs(build, sizes, is_dynamic, fullgraph=True)
    except Exception:
        return "refused"
    if is_dynamic and len(whole) == len(sizes):
        return "recompiles"
    parts = _graphs(build, sizes[:1], is_dynamic, fullgraph=False)
    return "fine" if parts == whole[:1] else "splits"


def _graphs(build, sizes, is_dynamic, *, fullgraph):
    """The number of calls in each graph that compile makes for these sizes."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(sum(node.op.startswith("call") for node in graph.graph.nodes))
        return graph.forward

    torch._dynamo.reset_code(build.forward.__code__)
    model = torch.compile(build(), fullgraph=fullgraph, backend=backend)
    for size in sizes:
        arguments = _arguments(size)
        for tensor in arguments if is_dynamic else ():
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        model(*arguments)
    return graphs


def _as_snippet(snippet):
    return Snippet(snippet) if isinstance(snippet, str) else snippet


def _define(snippet):
    module = types.ModuleType(f"snippet_{next(_numbers)}")
    sys.modules[module.__name__] = module
    exec(compile(source(snippet), f"{module.__name__}.py", "exec"), vars(module))
    return module.Model


def _arguments(size=4):
    x = torch.linspace(0.1, 0.9, size * 6).reshape(size, 6).clone()
    return x, torch.arange(size) != 1, torch.tensor([3, 2, 2, 1] * (size // 4))


@contextlib.contextmanager
def _validating_distributions():
    """As in a new process: the first `torch.compile` turns validation off for good."""
    distribution = torch.distributions.Distribution
    before = distribution._validate_args
    distribution.set_default_validate_args(True)
    try:
        yield
    finally:
        distribution.set_default_validate_args(before)


@contextlib.contextmanager
def _without_diagnostics():
    """Torch's records and timings of its own work take a third of the time, and decide nothing."""
    with (
        pytest.MonkeyPatch.context() as patch,
        torch._dynamo.config.patch(run_gc_after_compile=False, log_compilation_metrics=False),
    ):
        patch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
        patch.setattr("torch._dynamo.guards.profile_guard_manager", lambda *arguments: 0.0)
        yield


@contextlib.contextmanager
def _contained():
    """Keeps a snippet's output, warnings and seeds from other tests."""
    states = random.getstate(), np.random.get_state()
    logging.disable()
    try:
        with (
            torch.random.fork_rng(devices=[]),
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)
        random.setstate(states[0])
        np.random.set_state(states[1])
