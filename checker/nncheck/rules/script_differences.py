"""Code that compiles, and then does something else than in Python."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Function, Site, defaults_to_none
from nncheck.analysis.script.model import Compiled
from nncheck.facts.operators import schemas
from nncheck.facts.script_limits import IN_PLACE_OPERATORS, UNSUPPORTED_AUGMENTED
from nncheck.facts.script_types import DICT, LIST, held, optional
from nncheck.rules import fixes
from nncheck.rules.base import Detection, Unit
from nncheck.rules.safety.widening import can_be_optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, TENSOR, spell

_MUTATORS = ("append", "extend", "insert", "pop", "update", "setdefault", "clear", "remove")


def check(unit: Unit) -> Iterator[Detection]:
    records = {record: None for root in unit.scripted for record in root.reached}
    entries = {part: None for root in unit.scripted for part in _entries(root.compiled)}
    found = unit.analysis.shared(_found_by_record)
    for record in records:
        if record.function and not unit.analysis.project.is_installed(record.function.module):
            if record not in found:
                checks = (_boolean_value, _float_result, _not_in_place, _accumulator, _generator)
                found[record] = [item for each in checks for item in each(record.function, record)]
            yield from found[record]
            if record in entries:
                yield from _copied_argument(record.function, record)
                yield from _lost_none(unit, record.function, record)


def _found_by_record(_: object) -> dict[Compiled, list[Detection]]:
    return {}


def _entries(root: Compiled) -> list[Compiled]:
    """The functions that Python code calls directly."""
    return [root] if root.function else [used for used in root.uses if used.function]


def _warning(function: Function, node: tree.Node, name: str, message: str, hint: str) -> Detection:
    return Detection(Site(function, node), f"script-{name}", message, hint, "warning")


def _boolean_value(function: Function, record: Compiled) -> Iterator[Detection]:
    for node in record.types:  # an `and` or `or` that is a condition is not among them
        if type(node) is tree.BoolOp:
            type_ = record.types.get(node.right, ANY)
            is_tensors = type_ == TENSOR == record.types.get(node.left) and isinstance(
                node.right, tree.Name
            )
            if type_ not in (ANY, BOOL, TENSOR) or is_tensors:
                message = (
                    f"`{node.op}` gives a `bool` in TorchScript, and one of its operands in Python"
                )
                yield _warning(function, node, "boolean-value", message, "Write `a if a else b`.")


def _float_result(function: Function, record: Compiled) -> Iterator[Detection]:
    types = record.types
    suspects = [
        node
        for node in types
        if type(node) in (tree.BinOp, tree.Call) and _is_whole_in_python(node, record)
    ]
    if not suspects:
        return
    parents = {child: node for node in types for child in tree.children(node)}
    for node in suspects:
        if not _is_absorbed(node, parents, record):
            name, shown = (
                ("power", "`int ** int`") if isinstance(node, tree.BinOp) else ("round", "`round`")
            )
            message = f"{shown} gives a `float` in TorchScript, and an `int` in Python"
            yield _warning(function, node, name, message, "Wrap it in `int(...)`.")


def _is_whole_in_python(node: tree.Expr, record: Compiled) -> bool:
    match node:
        case tree.BinOp(op="**", right=tree.UnaryOp()):
            return False
        case tree.BinOp(op="**"):
            return record.types.get(node.left) == INT == record.types.get(node.right)
        case tree.Call(func=tree.Name(id="round"), args=[_]):
            return record.types[node] == FLOAT
    return False


def _is_absorbed(node: tree.Node, parents: dict[tree.Node, tree.Expr], record: Compiled) -> bool:
    """Whether the expression around a number comes out the same for an int and a float."""
    match parent := parents.get(node):
        case tree.Compare() | tree.BinOp(op="/") | tree.Call(func=tree.Name(id="int" | "float")):
            return True
        case tree.Call():
            return (tree.dotted(parent.func) or "").startswith("math.")
        case tree.BinOp():
            other = parent.left if parent.right is node else parent.right
            is_float = record.types.get(other, ANY) != INT and not _is_whole_in_python(
                other, record
            )
            return is_float or _is_absorbed(parent, parents, record)
        case tree.UnaryOp():
            return _is_absorbed(parent, parents, record)
    return False


def _not_in_place(function: Function, record: Compiled) -> Iterator[Detection]:
    for node in function.statements:
        if isinstance(node, tree.AugAssign) and node.op not in (
            *IN_PLACE_OPERATORS,
            *UNSUPPORTED_AUGMENTED,
        ):
            target = node.target
            if isinstance(target, tree.Name) and record.types.get(target) == TENSOR:
                earlier = [b for b in function.bindings.get(target.id, []) if b.start < node.start]
                sources = [b for b in earlier if not isinstance(b, tree.AugAssign)]
                if sources and _is_shared(sources[-1]):
                    message = (
                        f"`{node.op}=` writes to the tensor behind `{target.id}` in Python, "
                        "and only rebinds the name in TorchScript"
                    )
                    hint = (
                        "Call the in-place method, such as `bitwise_and_`, or assign to a new name."
                    )
                    yield _warning(function, node, "in-place", message, hint)


def _is_shared(binding: tree.Node) -> bool:
    """Whether a variable gets a tensor that is known under another name too."""
    if not isinstance(binding, tree.Assign):
        return isinstance(binding, tree.Parameter | tree.For)
    value = binding.value
    if isinstance(value, tree.Call) and isinstance(value.func, tree.Attribute):
        return isinstance(value.func.value, tree.Name) and _is_view(f"aten::{value.func.attr}")
    return isinstance(value, tree.Name | tree.Attribute | tree.Subscript)


def _is_view(operator: str) -> bool:
    return any(result.marks for schema in schemas(operator)[:1] for result in schema.results)


def _accumulator(function: Function, record: Compiled) -> Iterator[Detection]:
    subjects = [fault.subject for fault in record.faults if fault.kind == "return"]
    reported = {subject.id for subject in subjects if isinstance(subject, tree.Name)}
    for target, type_ in dict(record.narrowings).items():
        name = tree.dotted(target)
        is_unread = isinstance(target, tree.Name) and name not in map(tree.dotted, record.types)
        if name in reported or is_unread:
            continue
        message = (
            f"`{name}` becomes a tensor in Python, "
            f"and stays `{spell(type_)}` in TorchScript, without a gradient"
        )
        hint = "Start from a tensor, such as `torch.zeros(())`, or convert with `float(...)`."
        yield _warning(function, target, "accumulator", message, hint)


def _generator(function: Function, record: Compiled) -> Iterator[Detection]:
    """Laziness shows where a generator is kept for later, or is not run to its end."""
    kept = [
        s.value
        for s in function.statements
        if isinstance(s, tree.Assign) and isinstance(s.targets[0], tree.Name)
    ]
    for node in record.types:
        if type(node) is tree.Call and tree.dotted(node.func) in ("any", "all"):
            kept += [
                a
                for a in node.args
                if isinstance(a, tree.Comprehension) and _may_act(a.element, record)
            ]
    for node in kept:
        if (
            isinstance(node, tree.Comprehension)
            and node.kind == "generator"
            and node in record.types
        ):
            message = (
                "TorchScript works out a generator at once and to its end, "
                "where Python goes only as far as needed"
            )
            yield _warning(
                function, node, "generator", message, "Write a loop, or a list if that is meant."
            )


def _may_act(element: tree.Expr, record: Compiled) -> bool:
    """Whether working out an expression may have an effect, or fail."""
    calls = {site.node for site in record.uses.values()}
    for node in tree.walk(element):
        if isinstance(node, tree.Call):
            name = (tree.dotted(node.func) or "").rpartition(".")[2]
            if node in calls or name in _MUTATORS or name.endswith("_") or "rand" in name:
                return True
        elif isinstance(node, tree.Subscript) and isinstance(node.index, tree.Name):
            return True
    return False


def _copied_argument(function: Function, record: Compiled) -> Iterator[Detection]:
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
            ) if method in _MUTATORS:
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
            yield _warning(
                function, statement, "copied-argument", message, f"Return `{name.id}` as well."
            )
            return


def _lost_none(unit: Unit, function: Function, record: Compiled) -> Iterator[Detection]:
    """From Python, None arrives as an undefined tensor, and the test for None was folded away."""
    bare = [p for p in function.node.parameters if p.annotation is None and defaults_to_none(p)]
    if not bare or any(part.faults for part in (record, *record.uses)):
        return
    tested = {
        tree.dotted(node.operands[0])
        for node in tree.walk(*function.body)
        if isinstance(node, tree.Compare)
        and node.ops in (["is"], ["is not"])
        and record.types.get(node.operands[0]) == TENSOR
    }
    for parameter in bare:
        if parameter.name in tested:
            name, compiler = parameter.name, unit.analysis.compiler
            message = (
                f"`{name}` is a Tensor, as it has no annotation, so TorchScript drops its test "
                f"for None, and a scripted `{function.name}` cannot be called without it"
            )
            found = _warning(function, parameter, "parameter", message, "Annotate it as optional.")
            is_safe = can_be_optional(compiler, function, name)
            found.fix = fixes.set_parameter(function, parameter, optional(TENSOR), is_safe=is_safe)
            yield found
