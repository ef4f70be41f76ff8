"""One export of a module: from which call, with which axes dynamic, and what came of it."""

import inspect
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import GraphModule
from torch.nn import Module
from torch.utils._pytree import tree_flatten_with_path, tree_leaves

from nncheck.runtime.replay.axes import Axis, sizes_of
from nncheck.runtime.replay.exporting.guards import Assumptions
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.targets.export import Export, with_own_tensors


@dataclass(eq=False)
class Attempt(Export):
    """The target for one export. `example` gives a new copy of the call that is traced.

    `options` go to `torch.export.export`. If they have `dynamic_shapes`, `dynamic` only tells
    which axes those name.
    """

    example: Callable[[], Call]
    dynamic: Collection[Axis]
    assumptions: Assumptions
    options: dict[str, Any] = field(default_factory=dict)  # Any: as torch takes them
    program: Any = None  # Any: an ExportedProgram, whose import is slow
    error: Exception | None = None
    is_late: bool = False
    module: Module | None = None
    """The copy that the error came from."""

    def convert(self, module: Module, first: Call | None) -> Any:
        call = with_own_tensors(self.adapt(self.example()))
        leaves = tree_leaves((call.args, call.kwargs))
        options = {"strict": False, **self.options}  # before 2.8 torch has another default
        if self.dynamic and "dynamic_shapes" not in options:
            options["dynamic_shapes"] = shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]  # torch leaves it untyped
            _name_keywords(module, call)
            for place in {place for place, _ in self.dynamic}:
                its = (dimension for owner, dimension in self.dynamic if owner == place)
                shapes[leaves[place]] = dict.fromkeys(its, torch.export.Dim.AUTO)
        self.assumptions = Assumptions(self.assumptions.scope)
        # A replay keeps Dynamo off, and a strict export needs it.
        stance = torch.compiler.set_stance("default") if options["strict"] else nullcontext()
        with stance, self.assumptions.listening(leaves), call.modes():
            return torch.export.export(module, call.args, call.kwargs, **options)

    def fixed_sizes(self) -> dict[Axis, int]:
        sizes = sizes_of(self.example())
        return {axis: size for axis, size in sizes.items() if axis not in self.dynamic}

    def refuses(self, twin: GraphModule, call: Call) -> bool:
        """Whether the program's own checks of its inputs turn a call away."""
        from torch._export.utils import _check_input_constraints_for_graph  # slow to import

        if not self.dynamic:
            return False
        leaves, _ = tree_flatten_with_path((call.args, call.kwargs))
        inputs = [node for node in twin.graph.nodes if node.op == "placeholder"]
        try:
            if guards := getattr(twin, "_guards_fn", None):  # from torch 2.9
                guards(*(leaf for _, leaf in leaves))
            else:
                _check_input_constraints_for_graph(inputs, leaves, self.program.range_constraints)
        except (AssertionError, RuntimeError, ZeroDivisionError):
            return True
        return False


def _name_keywords(module: Module, call: Call) -> None:
    """Give a parameter to each argument that `**kwargs` takes: torch cannot make those dynamic."""
    forward = module.forward
    signature = inspect.signature(forward)
    named = {n: each for n, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
    further = [name for name in call.kwargs if name not in named]
    if further and len(named) < len(signature.parameters) and all(map(str.isidentifier, further)):
        added = (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in further)

        def named_forward(*args: object, **kwargs: object) -> object:
            return forward(*args, **kwargs)

        vars(named_forward)["__signature__"] = inspect.Signature([*named.values(), *added])
        vars(module)["forward"] = named_forward
