"""Conditions: which the compiler settles, and which variables they narrow."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from nncheck.analysis.index.matching import (
    ANY_LIST,
    ANY_TUPLE,
    NUMBERS,
    fits,
    is_unknown,
    without_none,
)
from nncheck.analysis.names.scopes import Class, External, Function, Variable
from nncheck.analysis.script import attributes
from nncheck.analysis.script.model import TENSOR_OR_NONE, Const, ModuleType, Sugared
from nncheck.facts.script_types import DICT, LIST, NUMBER, TOP, held
from nncheck.source import tree
from nncheck.types import ANY, BOOL, NONE, STR, TENSOR, Type, alternatives, spell, union

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter


@dataclass(slots=True)
class Condition:
    """`static` is its value if the compiler knows that.

    With `unsure`, the compiler may know it and nncheck does not, for want of knowing how the module
    was built or the type of a value.
    """

    static: bool | None = None
    if_true: dict[str, Type] = field(default_factory=dict)
    if_false: dict[str, Type] = field(default_factory=dict)
    unsure: Literal["build", "type"] | None = None

    def negated(self) -> "Condition":
        static = None if self.static is None else not self.static
        return Condition(static, self.if_false, self.if_true, self.unsure)


def condition(emitter: "Emitter", node: tree.Expr) -> Condition:
    match node:
        case tree.UnaryOp(op="not"):
            return condition(emitter, node.operand).negated()
        case tree.BoolOp():
            return _both(emitter, node)
        case tree.Compare(operands=[left, right], ops=["is" | "is not" as op]):
            found = _identity(emitter, left, right)
            return found if op == "is" else found.negated()
        case tree.Call(args=[subject, kinds]):
            name = emitter.builtin_name(node.func)
            if name in ("builtins.isinstance", "torch.jit.isinstance"):
                return _isinstance(emitter, subject, kinds)
            if name == "builtins.hasattr":
                return _hasattr(emitter, node, subject, kinds)
    return _truth(emitter, node, emitter.emit(node))


def _truth(emitter: "Emitter", node: tree.Expr, value: Sugared) -> Condition:
    if isinstance(value, Const) and value.type in (BOOL, ANY):
        is_known = isinstance(value.value, bool)
        return Condition(value.value is True) if is_known else Condition(unsure="build")
    type_ = emitter.as_type(node, value)
    if type_ is ANY:
        emitter.saw_unknown = True
        return Condition(unsure="build" if _may_be_constant(emitter.function, node) else None)
    if not (
        type_ in (BOOL, TENSOR, STR, ANY_LIST)
        or fits(type_, NUMBER)
        or held(type_, LIST)
        or held(type_, DICT)
    ):
        message = (
            f"`{emitter.text(node)}` is `{spell(type_)}`, "
            "which TorchScript cannot use as a condition"
        )
        emitter.fail("condition", node, message, node, type_, BOOL)
        return Condition(unsure="build")
    return Condition()


def _may_be_constant(function: Function, node: tree.Expr) -> bool:
    """What is unknown may be a `Final` attribute, or another name for `is_scripting`."""
    if isinstance(node, tree.Name) and isinstance(variable := function.own(node.id), Variable):
        node = variable.value if isinstance(variable.value, tree.Call) else node
    if not isinstance(node, tree.Call):
        return isinstance(node, tree.Attribute)
    first = (tree.dotted(node.func) or "").partition(".")[0]
    is_outside = bool(first) and first not in function.bindings
    is_hidden = not isinstance(function.resolve(node.func), Function | Class)
    return is_outside and is_hidden and not (node.args or node.keywords)


def _both(emitter: "Emitter", node: tree.BoolOp) -> Condition:
    """The right side is compiled even where the left one settles the matter."""
    is_or = node.op == "or"
    left = condition(emitter, node.left)
    left = left.negated() if is_or else left
    with emitter.branch(left, holds=True):
        right = condition(emitter, node.right)
    right = right.negated() if is_or else right
    statics = left.static, right.static
    static = False if False in statics else True if statics == (True, True) else None
    if_false = {n: t for n, t in left.if_false.items() if right.if_false.get(n) == t}
    unsure = None if static is not None else left.unsure or right.unsure
    both = Condition(static, left.if_true | right.if_true, if_false, unsure)
    return both.negated() if is_or else both


def _identity(emitter: "Emitter", left: tree.Expr, right: tree.Expr) -> Condition:
    absent_before = emitter.saw_absence
    one, other = emitter.type_of(left), emitter.type_of(right)
    emitter.saw_absence = absent_before
    if one == NONE and other != NONE:
        left, one, other = right, other, one
    if other != NONE:
        return Condition()
    if one is ANY or one is TENSOR_OR_NONE:
        return Condition(unsure="build")
    if one == NONE or (NONE not in alternatives(one) and one != TOP):
        return Condition(one == NONE)
    if isinstance(left, tree.Name) and one != TOP:
        return Condition(if_false={left.id: without_none(one)})
    return Condition()


def _isinstance(emitter: "Emitter", subject: tree.Expr, kinds: tree.Expr) -> Condition:
    value = emitter.emit(subject)
    nodes = _flattened(kinds)
    # The compiler takes `numbers.Number` for a class like any other, of which no value is.
    nodes = [n for n in nodes if not (emitter.builtin_name(n) or "").startswith("numbers.")]
    wanted = [emitter.annotation(node) for node in nodes]
    actual = ANY if isinstance(value, ModuleType) else emitter.as_type(subject, value)
    name = subject.id if isinstance(subject, tree.Name) else ""
    if actual is ANY or ANY in wanted:
        return (
            Condition(None, {name: ANY}, {name: ANY}, "type")
            if name and not isinstance(value, ModuleType)
            else Condition(unsure="type")
        )
    possible = NUMBERS - {NUMBER} if actual == NUMBER else alternatives(actual)
    matching = {type_ for type_ in possible if any(fits(type_, kind) for kind in wanted)}
    if is_unknown(actual) and not {ANY_LIST, ANY_TUPLE}.issuperset(wanted) and matching:
        return Condition(unsure="type")
    if actual == TOP:
        return Condition(if_true={name: union(wanted)} if name else {})
    if not matching or matching == possible:
        return Condition(bool(matching))
    if not name:
        return Condition()
    return Condition(None, {name: union(matching)}, {name: union(possible - matching)})


def _flattened(node: tree.Expr) -> list[tree.Expr]:
    if isinstance(node, tree.Tuple):
        return [part for item in node.items for part in _flattened(item)]
    return [node]


def _hasattr(emitter: "Emitter", call: tree.Call, subject: tree.Expr, name: tree.Expr) -> Condition:
    owner = emitter.emit(subject)
    if not isinstance(name, tree.Constant):
        emitter.fail("constant", name, "the name in `hasattr` must be a string literal")
    elif isinstance(owner, ModuleType):
        found = attributes.has(owner, str(name.value))
        return Condition(found, unsure="build" if found is None else None)
    elif isinstance(owner, Class | External) or emitter.as_type(subject, owner) == TENSOR:
        emitter.fail(
            "argument",
            call,
            "in TorchScript, `hasattr` takes only modules, objects and named tuples",
        )
    return Condition(unsure="type")
