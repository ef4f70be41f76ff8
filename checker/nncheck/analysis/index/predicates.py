"""Conditions by their meaning: `not a == 1`, `1 != a` and `a != (1)` are one predicate."""

from collections.abc import Hashable
from typing import NamedTuple

from nncheck.source import tree

SWAPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="} | {
    op: op for op in ("==", "!=", "is", "is not")
}
"""The operator that says the same with its sides exchanged."""
_NEGATED = {"!=": "==", "is not": "is", "not in": "in", ">=": "<", "<=": ">"}


class Predicate(NamedTuple):
    """A test is true where the statement that `key` stands for `holds`, or else does not."""

    key: Hashable
    holds: bool


def structure(node: object) -> Hashable:
    """Equal for expressions that differ only in layout."""
    if isinstance(node, tree.Node):
        fields: tuple[str, ...] = node.__match_args__
        return type(node), *(structure(getattr(node, name)) for name in fields[2:])
    return tuple(map(structure, node)) if isinstance(node, list) else (type(node), node)


def predicate(test: tree.Expr) -> Predicate:
    match test:
        case tree.UnaryOp(op="not"):
            key, holds = predicate(test.operand)
            return Predicate(key, not holds)
        case tree.Compare(operands=[left, right], ops=[op]):
            one, other, plain = structure(left), structure(right), _NEGATED.get(op, op)
            sides = {(one, plain, other), (other, SWAPPED.get(plain, "has"), one)}
            return Predicate(frozenset(sides), op not in _NEGATED)
    return Predicate(structure(test), True)


def readings(test: tree.Expr) -> list[tuple[tree.Expr, str, tree.Expr]]:
    """A comparison as it is written, and with its sides exchanged where that is possible."""
    match test:
        case tree.Compare(operands=[left, right], ops=[op]):
            return [(left, op, right), *([(right, SWAPPED[op], left)] if op in SWAPPED else [])]
    return []


def atoms(test: tree.Expr) -> list[tree.Expr]:
    """The tests that `not`, `and` and `or` combine."""
    match test:
        case tree.UnaryOp(op="not"):
            return atoms(test.operand)
        case tree.BoolOp():
            return atoms(test.left) + atoms(test.right)
    return [test]


def implied(test: tree.Expr, holds: bool) -> list[tuple[tree.Expr, bool]]:
    """The parts of a test whose outcome follows from that of the whole."""
    match test:
        case tree.UnaryOp(op="not"):
            return implied(test.operand, not holds)
        case tree.BoolOp() if holds == (test.op == "and"):
            return implied(test.left, holds) + implied(test.right, holds)
    return [(test, holds)]


def subjects(test: tree.Expr) -> list[str]:
    """The variables whose values a test is directly about."""
    found = []
    for atom in atoms(test):
        match atom:
            case tree.Name():
                found.append(atom.id)
            case tree.Call(args=[inner, *_]):
                found += subjects(inner)
            case tree.Compare():
                found += [name for side, _, _ in readings(atom) for name in subjects(side)]
    return found


def mentioned(test: tree.Expr) -> set[str]:
    """The names of its variables and attributes."""
    nodes = list(tree.walk(test))
    variables = {node.id for node in nodes if isinstance(node, tree.Name)}
    return variables | {node.attr for node in nodes if isinstance(node, tree.Attribute)}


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
