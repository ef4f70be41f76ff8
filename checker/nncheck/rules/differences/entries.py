"""Arguments that change on their way from Python into a scripted function."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Function, defaults_to_none
from nncheck.analysis.script.model import Compiled
from nncheck.facts.script_types import DICT, LIST, held, optional
from nncheck.rules import fixes
from nncheck.rules.base import Detection, Unit
from nncheck.rules.differences.base import MUTATORS, warning
from nncheck.rules.safety.widening import can_be_optional
from nncheck.source import tree
from nncheck.types import TENSOR


def copied_argument(function: Function, record: Compiled) -> Iterator[Detection]:
    returned = [s.value for s in function.statements if isinstance(s, tree.Return) and s.value]
    for statement in function.statements:
        match statement:
            case (
                tree.Assign(targets=[tree.Subscript(value=tree.Name() as name)])
                | tree.AugAssign(target=tree.Subscript(value=tree.Name() as name))
            ):
                pass
            case tree.ExprStmt(
                value=tree.Call(func=tree.Attribute(value=tree.Name() as name, attr=method))
            ) if method in MUTATORS:
                pass
            case _:
                continue
        type_, bindings = record.types.get(name), function.bindings.get(name.id, [])
        is_parameter = len(bindings) == 1 and isinstance(bindings[0], tree.Parameter)
        is_used_after = any(
            isinstance(n, tree.Name) and n.id == name.id for n in tree.walk(*returned)
        )
        if is_parameter and (held(type_, DICT) or held(type_, LIST)) and not is_used_after:
            message = (
                f"a scripted `{function.name}` gets a copy of `{name.id}`, "
                "so its caller does not see this change"
            )
            yield warning(
                function, statement, "copied-argument", message, f"Return `{name.id}` as well."
            )
            return


def lost_none(unit: Unit, function: Function, record: Compiled) -> Iterator[Detection]:
    """From Python, None arrives as an undefined tensor, and the test for None was folded away."""
    bare = [p for p in function.node.parameters if p.annotation is None and defaults_to_none(p)]
    if not bare or any(part.faults for part in (record, *record.uses)):
        return
    tested = {
        tree.dotted(side)
        for node in tree.walk(*function.body)
        if isinstance(node, tree.Compare) and node.ops in (["is"], ["is not"])
        for side in node.operands
        if record.types.get(side) == TENSOR
    }
    for parameter in bare:
        if parameter.name in tested:
            name, compiler = parameter.name, unit.analysis.compiler
            message = (
                f"`{name}` is a Tensor, as it has no annotation, so TorchScript drops its test "
                f"for None, and a scripted `{function.name}` cannot be called without it"
            )
            found = warning(function, parameter, "parameter", message, "Annotate it as optional.")
            is_safe = can_be_optional(compiler, function, name)
            found.fix = fixes.set_parameter(function, parameter, optional(TENSOR), is_safe=is_safe)
            yield found
