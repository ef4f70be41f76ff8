"""The arguments of a call, and the variable that a write through an expression is meant for."""

from dataclasses import dataclass, field

from nncheck.analysis.aliases.model import Value
from nncheck.analysis.python.values import Arguments
from nncheck.source import tree


@dataclass(slots=True)
class Given:
    """`rest` stands for the arguments that a star hides, and `sources` says how each was written.

    The call's result `is_used` unless it is dropped, at once or after further in-place methods.
    """

    node: tree.Node
    positional: list[Value]
    named: dict[str, Value] = field(default_factory=dict)
    rest: Value | None = None
    sources: dict[Value, tree.Expr] = field(default_factory=dict)
    is_used: bool = True

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values(), *([self.rest] if self.rest else [])]

    @property
    def known(self) -> Arguments:
        named = {name: value.known for name, value in self.named.items()}
        return Arguments([value.known for value in self.positional], named, self.rest is None)

    def get(self, position: int, *names: str) -> Value | None:
        if position < len(self.positional):
            return self.positional[position]
        return next((self.named[name] for name in names if name in self.named), self.rest)

    def with_positional(self, *positional: Value) -> "Given":
        return Given(self.node, [*positional], self.named, self.rest, self.sources, self.is_used)


def access_path(node: tree.Expr | None) -> list[str]:
    """["self", ".cache", ".view"] for `self.cache[0].view(-1)`; empty if it starts with no name."""
    attributes: list[str] = []
    while not isinstance(node, tree.Name):
        match node:
            case tree.Attribute():
                attributes.insert(0, f".{node.attr}")
                node = node.value
            case tree.Subscript() | tree.Starred():
                node = node.value
            case tree.Call(func=tree.Attribute() as method):
                node = method
            case _:
                return []
    return [node.id, *attributes]
