"""What `run_decompositions()` meets in a program, so that it need not meet the same again."""

from collections.abc import Hashable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate

from nncheck.runtime.replay.configuration import digest, is_flag

_TORCH_S_OWN = ("aten", "prims")


def steps_of(program: Any) -> frozenset[str]:  # Any: an ExportedProgram
    """Each operator with the kinds of its arguments, and where their memory comes from."""
    kinds = {each.arg.name: each.kind.name for each in program.graph_signature.input_specs}
    graphs = (each.graph for each in program.graph_module.modules() if isinstance(each, GraphModule))
    return frozenset(digest(_step(node, kinds)) for graph in graphs for node in graph.nodes)


def _step(node: Node, kinds: dict[str, str]) -> Hashable:
    # Functionalising fails on a write to the wrong memory, and a view on another layout.
    schema = getattr(node.target, "_schema", None)
    minds_memory = schema is not None and (schema.is_mutable or _is_view(node))

    def argument(value: object) -> Any:  # Any: as torch's map takes it
        if not isinstance(value, Node):
            return _outline(value)
        return _outline(value.meta.get("val")), tuple(_origin(value, kinds)) * minds_memory

    is_foreign = getattr(node.target, "namespace", _TORCH_S_OWN[0]) not in _TORCH_S_OWN
    return (
        _name(node, kinds),
        repr(map_aggregate((node.args, node.kwargs), argument)) if node.op != "output" else "",
        _outline(node.meta.get("val")),
        is_foreign and node.format_node(),  # its Python kernels may read any number
    )


def _name(node: Node, kinds: dict[str, str]) -> str:
    return str(node.target) if node.op == "call_function" else kinds.get(node.name, node.op)


def _is_view(node: Node) -> bool:
    results = getattr(getattr(node.target, "_schema", None), "returns", ())
    return any(each.alias_info is not None for each in results)


def _origin(node: Node, kinds: dict[str, str]) -> Iterator[str]:
    """The views that lead to a value, back to the input or the operator that made its memory."""
    yield _name(node, kinds)
    while (_is_view(node) or not hasattr(node.target, "_schema")) and node.all_input_nodes:
        node = node.all_input_nodes[0]
        yield _name(node, kinds)


def _outline(value: object) -> Hashable:
    if isinstance(value, torch.Tensor):
        sizes = () if value.is_nested else map(_number, value.shape)
        unknown = tuple(sorted({each for each in sizes if each in ("varies", "unknown", "0")}))
        return type(value).__name__, str(value.dtype), str(value.layout), value.device.type, unknown
    if isinstance(value, list | tuple):
        return tuple(sorted(set(map(repr, map(_outline, value)))))
    if isinstance(value, torch.SymInt):
        return _number(value)
    return repr(value) if is_flag(value) else type(value).__name__


def _number(size: int | torch.SymInt) -> str:
    if isinstance(size, torch.SymInt):
        return "varies" if size.node.has_hint() else "unknown"
    return str(size)
