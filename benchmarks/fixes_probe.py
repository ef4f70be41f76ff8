"""Import, script and call all that a package defines. `fixes.py` runs this on each of its copies.

    python benchmarks/fixes_probe.py PACKAGE OUTPUT [EARLIER_OUTPUT]

Writes the steps that worked as JSON. With an earlier output, only its steps are tried.
"""

import hashlib
import importlib
import inspect
import json
import os
import random
import re
import resource
import signal
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy
import torch

SHAPES = [
    (2, 4, 32, 32), (2, 3, 32, 32), (2, 1, 32, 32), (8, 4), (2, 8, 4), (2, 4, 8), (2, 8, 3),
    (2, 8, 2), (2, 3, 3), (2, 3, 8, 8, 8), (8, 3), (8,),
]  # fmt: skip
REFUSED = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.", "os.system")
SECONDS, DATA_BYTES = 30, 3 << 30


def refuse(event, _):
    """A constructor may try to download its weights."""
    if event.startswith(REFUSED):
        raise PermissionError(event)


def guess(parameter, shape):
    """A value for a parameter. `shape` is that of tensors, and None for a constructor."""
    name, annotation = parameter.name, str(parameter.annotation)
    if name == "edge_index":
        return torch.randint(8, (2, 8))
    if name in ("index", "batch", "edge_type"):
        return torch.arange(8) // 4
    if re.search(r"kernel_size|window_size", name):
        return 3
    if shape and "Tensor" in annotation:
        return torch.rand(shape)
    if re.search(r"[Tt]uple\[int, int\]", annotation) and "Union" not in annotation:
        return (4, 4)
    for kind, value in (("int", 4), ("float", 0.5), ("bool", False)):
        if re.search(rf"\b{kind}\b", annotation):
            return value
    if parameter.annotation is not parameter.empty:
        raise TypeError(name)
    return torch.rand(shape) if shape else 4


def arguments_for(function, shape):
    return [
        guess(each, shape)
        for each in inspect.signature(function).parameters.values()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]


def build(definition):
    for seed in (torch.manual_seed, random.seed, numpy.random.seed):
        seed(0)
    if inspect.isclass(definition):
        return definition(*arguments_for(definition, None)).eval()
    return definition


def summary(value):
    if isinstance(value, torch.Tensor):
        data = value.detach().to_dense().contiguous().numpy().tobytes()
        return f"{value.dtype} {tuple(value.shape)} {hashlib.sha256(data).hexdigest()}"
    if isinstance(value, dict):
        return summary(list(value.items()))
    if isinstance(value, list | tuple):
        return [summary(each) for each in value]
    return repr(value) if isinstance(value, int | float) else type(value).__name__


def script(definition):
    torch.jit.script(build(definition))
    return True


def call(definition):
    """The result for the first shape that works, if tensors go in and come out."""
    built = build(definition)
    for shape in SHAPES:
        with suppress(Exception):
            arguments = arguments_for(getattr(built, "forward", built), shape)
            if any(map(torch.is_tensor, arguments)):
                result = str(summary(built(*arguments)))
                return result if "torch." in result else None
    return None


def in_fork(work):
    """None if it fails. A failed `torch.jit.script` can spoil later ones in its process."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(SECONDS)
            resource.setrlimit(resource.RLIMIT_DATA, (DATA_BYTES, DATA_BYTES))
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            with os.fdopen(writer, "w") as stream:
                json.dump(work(), stream)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as stream:
        text = stream.read()
    os.waitpid(child, 0)
    return json.loads(text or "null")


def imported(package):
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        if path.stem != "__main__":
            with suppress(Exception, SystemExit):
                yield importlib.import_module(name.removesuffix(".__init__"))


def definitions(module):
    for name, value in sorted(vars(module).items()):
        is_module = inspect.isclass(value) and issubclass(value, torch.nn.Module)
        if (is_module or inspect.isfunction(value)) and value.__module__ == module.__name__:
            yield f"{module.__name__}.{name}", value


def main(package, output, earlier=None):
    sys.path.insert(0, str(package.parent))
    sys.addaudithook(refuse)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True, warn_only=True)  # `torch.empty` then holds NaN
    # Beside torch's CPU build, torchvision lacks the library that declares these.
    for name in ("nms", "qnms"):
        if not torch.version.cuda:
            torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
    wanted = json.loads(earlier.read_text()) if earlier else None
    modules = list(imported(package))
    found = {f"import {module.__name__}": True for module in modules}
    for name, definition in [each for module in modules for each in definitions(module)]:
        kind = "module" if inspect.isclass(definition) else "function"
        for step in (script, call):
            key = f"{step.__name__}-{kind} {name}"
            if (wanted is None or key in wanted) and (result := in_fork(partial(step, definition))):
                found[key] = result
    output.write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
