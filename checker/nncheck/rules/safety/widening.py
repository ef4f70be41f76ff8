"""Whether all that scripts still does once a parameter allows None."""

from collections.abc import Iterator, Sequence

from nncheck.analysis.index.matching import is_unknown
from nncheck.analysis.names.scopes import Function, bound_names, nested_statements
from nncheck.analysis.script.compiler import Compiler
from nncheck.analysis.script.model import Compiled
from nncheck.facts.script_limits import UNCOMPILED
from nncheck.facts.script_types import optional
from nncheck.rules.safety.compiling import (
    for_any_instance,
    hook_inputs,
    may_leave,
    never_compiles,
    with_parameter,
)
from nncheck.source import tree


def can_be_optional(compiler: Compiler, function: Function, parameter: str) -> bool:
    """A test for None is then no longer pruned, and each other use has to take an `Optional`."""
    if hook_inputs(function):  # a hook has to have the very types of `forward`
        return False
    is_compiled = function.decorators.keys().isdisjoint(UNCOMPILED)
    if not is_compiled or never_compiles(compiler, function):
        return True
    before = for_any_instance(compiler, function)
    after = _widened(compiler, before, parameter)
    if after is None or not _Change(function, before, after).is_understood(parameter):
        return False
    owner = function.owner if function.has_receiver else None
    instances = compiler.builder.variants(owner) if owner and owner.is_module else []
    records = [compiler.function(function, compiler.module_type(made)) for made in instances]
    return all(record.faults or _widened(compiler, record, parameter) for record in records)


def _widened(compiler: Compiler, record: Compiled, parameter: str) -> Compiled | None:
    for argument in record.schema.arguments if record.schema else ():
        if argument.name == parameter:
            return with_parameter(compiler, record, parameter, optional(argument.type))
    return None


class _Change:
    """A function that has no fault before and after. Where a type is unknown, that shows little."""

    def __init__(self, function: Function, before: Compiled, after: Compiled) -> None:
        self._function, self._before, self._after = function, before.types, after.types
        self._is_result_known = bool(before.schema and not is_unknown(before.schema.result))
        self._changed = {n for n, type_ in before.types.items() if after.types.get(n) != type_}
        self._parents = {
            child: node for node in tree.walk(*function.body) for child in tree.children(node)
        }

    def is_understood(self, parameter: str) -> bool:
        nodes = list(tree.walk(*self._function.body))
        uses = (n for n in _read_names(nodes) if n.id == parameter)
        return (
            all(use in self._after for use in uses)
            and all(map(self._is_taken, self._changed))
            and all(map(self._can_branch, nodes))
        )

    def _is_taken(self, node: tree.Node) -> bool:
        """Whether an expression with a new type goes to something that is known to take it."""
        match parent := self._parents.get(node):
            case tree.Keyword():
                return self._is_taken(parent)
            case tree.Compare(ops=["is" | "is not"]):
                return True
            case tree.Return():
                return self._is_result_known
        return self._has_type(node) and self._has_type(parent)

    def _can_branch(self, node: tree.Node) -> bool:
        """Whether both arms compile, where a test of the parameter used to prune one."""
        if not isinstance(node, tree.If | tree.IfExp) or self._changed.isdisjoint(
            tree.walk(node.test)
        ):
            return True
        if isinstance(node, tree.IfExp):
            return self._is_known([node.body, node.orelse])
        for arm in (node.body, node.orelse):
            was_compiled = not self._before.keys().isdisjoint(tree.walk(*arm))
            if not (self._is_settled(arm) if was_compiled else self._is_known(arm)):
                return False
            returns = any(isinstance(each, tree.Return) for each in nested_statements(arm))
            if returns and not self._is_result_known:
                return False
            rest = [each for each in self._function.statements if each.start > node.start]
            if may_leave(arm) and (was_compiled or not returns) and not self._is_reached(rest):
                return False
        return True

    def _is_reached(self, rest: Sequence[tree.Stmt]) -> bool:
        """Whether the code after an early exit was compiled before, or is known to compile."""
        new = [each for each in rest if self._before.keys().isdisjoint(tree.walk(each))]
        return self._is_known(new)

    def _is_settled(self, arm: Sequence[tree.Stmt]) -> bool:
        """In an arm that is no longer sure to be taken, a variable has to keep its type."""
        return self._is_known([each for each in nested_statements(arm) if bound_names(each)])

    def _is_known(self, nodes: Sequence[tree.Node]) -> bool:
        parts = list(tree.walk(*nodes, skip=(tree.Raise,)))
        variables = [name for name in _read_names(parts) if name.id in self._function.bindings]
        results = [part for part in parts if isinstance(part, tree.Call | tree.BinOp)]
        return all(map(self._has_type, [*variables, *results]))

    def _has_type(self, node: tree.Node | None) -> bool:
        found = self._after.get(node) if isinstance(node, tree.Expr) else None
        return found is not None and not is_unknown(found)


def _read_names(nodes: Sequence[tree.Node]) -> Iterator[tree.Name]:
    written = {target for node in nodes if isinstance(node, tree.Assign) for target in node.targets}
    return (node for node in nodes if isinstance(node, tree.Name) and node not in written)
