"""What a module can be turned into. A further target is one more class here."""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch.nn import Module
from torch.utils._pytree import tree_flatten, tree_map_only

from nncheck.facts.remedies import EXPORT_BOUNDARY_REMEDY, EXPORT_REMEDIES, SCRIPT_REMEDIES
from nncheck.runtime.journal import Fault
from nncheck.runtime.plan import TARGET_TITLES
from nncheck.runtime.privacy import shown_text
from nncheck.runtime.replay.configuration import plain_attributes
from nncheck.runtime.replay.jobs import Call, Job

_MOST_EXPORTS = 3
_IMPORTED_BY_EXPORT = (
    "_dynamo",
    "_export.passes.replace_autocast_with_hop_pass",
    "_export.passes.replace_set_grad_with_hop_pass",
    "_inductor.compiler_bisector",
    "_inductor.ir",
    "_inductor.sizevars",
    "_subclasses.schema_check_mode",
    "export._trace",
    "export._unlift",
    "export.pt2_archive._package",
    "fx.experimental.validator",
)


class Target(ABC):
    """`Any` in these methods is the target's own form of a converted module."""

    name: str
    title: str
    adjective: str
    remedies: tuple[tuple[str, str], ...]
    general_remedy: str
    mismatch_remedy: str
    traces: bool
    """Whether it converts by running the code on one call, rather than by reading it."""
    doubt: str | None = None
    """Set by a conversion after which a fault would prove nothing. It says why."""

    def prepare(self) -> None:
        """Do, once and before forking, what each trial would otherwise repeat."""
        importlib.import_module("numpy.random")

    @abstractmethod
    def sequences(self, job: Job) -> list[list[int]]:
        """The calls to replay, in groups that one conversion can serve."""

    def running(self) -> AbstractContextManager[object]:
        return nullcontext()

    @abstractmethod
    def convert(self, module: Module, first: Call | None) -> Any: ...

    @abstractmethod
    def runnable(self, converted: Any) -> Module: ...

    @abstractmethod
    def save(self, converted: Any, path: Path) -> None: ...

    @abstractmethod
    def load(self, path: Path) -> Any: ...

    @abstractmethod
    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        """Those of the eager module's attributes that the converted one keeps, by their paths."""

    def eager_around(self, job: Job, converted_children: Iterable[str]) -> Module:
        """A copy of the module in which only these submodules are converted."""
        module = job.module()
        for path in converted_children:
            child = self.convert(module.get_submodule(path), None)
            module.set_submodule(path, self.runnable(child))
        return module

    def covers(self, submodule: Module, *, was_called: bool) -> bool:
        """Whether a submodule has been checked once its parent has."""
        return not self.traces or was_called or type(submodule).forward is Module.forward

    def schema(self, converted: Any, path: str) -> str | None:
        """The signature that a submodule's `forward` was given, if the target gives it one."""
        return None

    def only_at_the_top(self, fault: Fault) -> bool:
        """Whether a fault is in what a module takes or gives, and harmless inside a parent."""
        return False

    def adapt(self, call: Call) -> Call:
        """The call as it is made on both sides."""
        return call

    def turns_ints_to_floats(self, runnable: Module, call: Call) -> bool:
        return False


def eager_state(module: Module) -> Iterator[tuple[str, object]]:
    for path, each in module.named_modules():
        tables = (plain_attributes(each), each._parameters, each._buffers)
        for name, value in chain.from_iterable(table.items() for table in tables):
            yield f"{path}.{name}".lstrip("."), value


def _fetch(root: object, paths: Iterator[str]) -> Iterator[tuple[str, object]]:
    for path in paths:
        with suppress(AttributeError, RuntimeError):
            value = root
            for name in path.split("."):
                value = getattr(value, name)
            yield path, value


class Script(Target):
    name = "script"
    title = TARGET_TITLES[name]
    adjective = "scripted"
    remedies = SCRIPT_REMEDIES
    general_remedy = (
        "Rewrite this in the part of Python that TorchScript has, or keep it from the compiler "
        "with `@torch.jit.unused`."
    )
    mismatch_remedy = (
        "TorchScript reads this differently from Python. Spell out the types and the steps; "
        "`nncheck explain script-mismatch` lists the known cases."
    )
    traces = False

    def sequences(self, job: Job) -> list[list[int]]:
        # With `unused` on `forward`, a class says that it is scripted only to be held or saved.
        cls = type(job.module())
        unused = {"__call__", "forward"} if torch._jit_internal.should_drop(cls.forward) else set()
        return [[index for index in job.call_indices() if job.call(index).method not in unused]]

    def running(self) -> AbstractContextManager[object]:
        # The profiling executor draws random numbers differently from its second call on.
        return torch.jit.optimized_execution(False)  # type: ignore[attr-defined]  # not re-exported

    def convert(self, module: Module, first: Call | None) -> Any:
        forget_compilations()
        return torch.jit.script(module)

    def runnable(self, converted: Any) -> Module:
        assert isinstance(converted, Module)
        return converted

    def save(self, converted: Any, path: Path) -> None:
        with path.open("wb") as file:  # native code may not open one
            torch.jit.save(converted, file)

    def load(self, path: Path) -> Any:
        return torch.jit.load(path)  # type: ignore[no-untyped-call]  # torch leaves it untyped

    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        return _fetch(runnable, (path for path, _ in eager_state(eager)))

    def schema(self, converted: Any, path: str) -> str | None:
        for _, schema in _fetch(converted, iter([f"{path}.forward.schema".lstrip(".")])):
            text = re.sub(r"^forward\(\S+ \w+(?:, )?", "(", str(schema))
            return shown_text(re.sub(r"__torch__\.(?:\w+\.)*", "", text))
        return None

    def turns_ints_to_floats(self, runnable: Module, call: Call) -> bool:
        method = getattr(runnable, "forward" if call.method == "__call__" else call.method)
        parameters = method.schema.arguments[1:] if hasattr(method, "schema") else []
        given = dict(zip((each.name for each in parameters), call.args, strict=False)) | call.kwargs
        return any(
            "float" in str(each.type)
            and int in map(type, tree_flatten(given.get(each.name, each.default_value))[0])
            for each in parameters
        )


def forget_compilations() -> None:
    """One that failed in the program would make the next fail with a false reason."""
    recursive = importlib.import_module("torch.jit._recursive")
    vars(recursive)["concrete_type_store"] = recursive.ConcreteTypeStore()


class Export(Target):
    name = "export"
    title = TARGET_TITLES[name]
    adjective = "exported"
    remedies = EXPORT_REMEDIES
    general_remedy = (
        "Rewrite this with tensor operations, or skip it when `torch.compiler.is_exporting()`."
    )
    mismatch_remedy = (
        "Export keeps one path through the code, and the Python values of its trace; "
        "`nncheck explain export-mismatch` lists the known cases."
    )
    traces = True

    def prepare(self) -> None:
        super().prepare()
        for name in _IMPORTED_BY_EXPORT:
            with suppress(ImportError):  # another torch may have other private modules
                importlib.import_module(f"torch.{name}")

    def sequences(self, job: Job) -> list[list[int]]:
        # A program is exported for fixed shapes, and for the values of its other arguments.
        groups: dict[Hashable, list[int]] = {}
        for index in job.call_indices():
            call = job.call(index)
            if call.method in ("__call__", "forward"):
                leaves, structure = tree_flatten((call.args, call.kwargs))
                key = (
                    str(structure),
                    call.with_gradients,
                    call.autocast,
                    *map(_fixed_part, leaves),
                )
                groups.setdefault(key, []).append(index)
        return list(groups.values())[:_MOST_EXPORTS]

    def convert(self, module: Module, first: Call | None) -> Any:
        assert first is not None
        # Export would take one tensor that is passed twice for one input.
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, (first.args, first.kwargs))
        with first.modes():
            return torch.export.export(module, args, kwargs)

    def runnable(self, converted: Any) -> Module:
        module: Module = converted.module()
        return module

    def save(self, converted: Any, path: Path) -> None:
        torch.export.save(converted, path.with_suffix(".pt2"))

    def load(self, path: Path) -> Any:
        try:
            return torch.export.load(path.with_suffix(".pt2"))
        except RuntimeError:
            # It only logs the cause. The reader that it calls raises it.
            with suppress(ImportError):
                reader = importlib.import_module("torch.export.pt2_archive._package")
                reader.load_pt2(str(path.with_suffix(".pt2")))
            raise

    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        return chain(runnable.named_parameters(), runnable.named_buffers())

    def only_at_the_top(self, fault: Fault) -> bool:
        return fault.hint == EXPORT_BOUNDARY_REMEDY

    def adapt(self, call: Call) -> Call:
        return replace(call, method="__call__")


def _fixed_part(leaf: object) -> Hashable:
    if isinstance(leaf, torch.Tensor):
        return leaf.dtype, None if leaf.is_nested else leaf.shape
    return repr(leaf) if isinstance(leaf, int | float | str | None) else id(type(leaf))


TARGETS: dict[str, Target] = {target.name: target for target in (Script(), Export())}
