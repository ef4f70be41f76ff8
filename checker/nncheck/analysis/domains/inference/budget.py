"""How much following of calls the inference can afford."""

from dataclasses import dataclass, field

from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.index.contents import index, reached
from nncheck.analysis.names.scopes import Class, Function, nested_statements
from nncheck.analysis.python.domain import Call
from nncheck.source import tree

_HEAVY = 300
_UNROLLED = 2
_MOST_FOR_ONE = 12_000


@dataclass(slots=True)
class Budget:
    """In steps of the interpreter."""

    costs: dict[Function, int] = field(default_factory=dict)
    """Of going through each function once, for any arguments."""
    spent: int = 0
    """On the calls that are followed from the function at hand, and from those in turn."""

    def note(self, function: Function, steps: int) -> None:
        self.costs[function] = max(steps, self.costs.get(function, 0))

    def note_followed(self, function: Function, steps: int) -> None:
        """With known arguments its loops are unrolled, so it may take longer and still be light."""
        self.note(function, steps // _UNROLLED)

    def allows(self, callee: Function) -> bool:
        """Whether to follow a call with its own arguments."""
        return not self.is_heavy(callee) and self.spent < _MOST_FOR_ONE

    def is_heavy(self, function: Function) -> bool:
        return self.costs.get(function, 0) > _HEAVY


def representative(method: Function, cls: Class) -> Class:
    """The class, or the furthest base of it whose instances are the same to a method."""
    if cls is method.owner:
        return cls
    if (key := (representative, method)) not in cls.derived:
        used = {name for each in reached(cls, method.name) for name in index(each).own_attributes}
        bases = [each for each in cls.mro[1:] if isinstance(each, Class)]
        is_plain = bases and bases[0].mro == cls.mro[1:] and method.owner in bases
        is_same = is_plain and used.isdisjoint(
            {*cls.bindings, *(name for f in cls.functions for name in f.assigned_attributes)}
        )
        cls.derived[key] = representative(method, bases[0]) if is_same else cls
    found: Class = cls.derived[key]
    return found


def deciding_flags(callee: Function, call: Call) -> dict[str, bool]:
    """Those that are known in a call, and that choose among the callee's `return` statements."""
    given = map_arguments(callee.node.parameters, call.positional, call.named).given
    found = {}
    if _tested_for_returns not in callee.derived:
        callee.derived[_tested_for_returns] = _tested_for_returns(callee)
    for parameter in callee.derived[_tested_for_returns]:
        default = getattr(parameter.default, "value", None) if call.exact else None
        if type(value := given.get(parameter, default)) is bool:
            found[parameter.name] = value
    return found


def _tested_for_returns(function: Function) -> list[tree.Parameter]:
    parts: list[tree.Node] = []
    for statement in function.statements:
        if isinstance(statement, tree.Return):
            parts.append(statement)
        elif isinstance(statement, tree.If):
            has_return = tree.Return in map(type, nested_statements([statement]))
            parts += [statement.test] * has_return
    names = {node.id for node in tree.walk(*parts) if isinstance(node, tree.Name)}
    return [each for each in function.node.parameters if each.name in names]
