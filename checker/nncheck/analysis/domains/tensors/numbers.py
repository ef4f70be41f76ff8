"""Python's arithmetic and conditions, on numbers that are expressions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.opens import Number, Open, Plain, meant, size_of
from nncheck.analysis.domains.tensors.sizes import (
    ONE,
    Applied,
    Expression,
    Size,
    applied,
    divides_by_symbol,
    has_fraction,
    product_of,
    quotient,
    resolved,
    scaled,
    symbols_of,
    terms_of,
    whole,
)
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.python.kinds import is_constant
from nncheck.analysis.python.values import Constant, Items, Tracked, Value, known_of
from nncheck.types import ANY, BOOL, FLOAT, INT, STR

_OPPOSITE = {"==": "!=", "!=": "==", ">": ">=", ">=": ">"}


@dataclass(slots=True, eq=False)
class Claim(Plain):
    """An open condition: how a `difference` compares with zero, or that a `subject` is `among`
    some constants. With "!=" it is none of them.
    """

    op: str
    difference: Size = 0
    subject: Open | None = None
    among: list[Constant] = field(default_factory=list)

    def negated(self) -> "Claim":
        flipped = -self.difference if self.op[0] == ">" else self.difference
        return Claim(_OPPOSITE[self.op], flipped, self.subject, self.among)


def is_number(value: Value) -> bool:
    """Whether it is one, or is an argument of a constructor that has not been used otherwise."""
    if not isinstance(value, Tracked):
        return isinstance(value, int | float) or value in (INT, FLOAT)
    facts = value.facts
    if not isinstance(facts, Open):
        return isinstance(facts, Number)
    is_free = facts.source == "argument" and value.known is ANY and facts.tensor is None
    return is_free or facts.size is not None or value.known in (INT, FLOAT)


def _exact(value: Value) -> Size:
    return (
        scaled(1, value)
        if isinstance(value, float)
        else size_of(INT if value == FLOAT else value) or 0
    )


def _held(size: Size, is_float: bool = False) -> Value:
    if not symbols_of(size):
        return float(terms_of(size)[ONE]) if is_float or not isinstance(size, int) else size
    return Tracked(FLOAT if is_float else INT, Number(size))


def arithmetic(op: str, operands: Sequence[Value], known: Value) -> Value:
    """For operands that are numbers, with one or more among them that is an expression."""
    if any(isinstance(v, float) and not 1e-3 < abs(v) < 1e9 for v in operands):
        return FLOAT
    left, right = [0, *map(_exact, operands)][-2:]
    is_float = any(isinstance(v, float) or known_of(v) == FLOAT for v in operands)
    match op:
        case "+" | "-" | "*":
            return _held(
                left * right if op == "*" else left + (right if op == "+" else -right), is_float
            )
        case "/":
            return _held(quotient(left, right), True)
        case "//" | "%" if right != 0 and not symbols_of(right) and not isinstance(right, int):
            return _held(whole(quotient(left, right)), True) if op == "//" else FLOAT
        case "//" | "%" if right != 0:
            return _held(left // right if op == "//" else left % right, is_float)
        case "**" if isinstance(right, int) and 0 <= right <= 4:
            return _held(product_of([left] * right), is_float)
        case "**" if not is_float and isinstance(right, Expression):
            return _held(applied("pow", left, right))
    return known


def function(name: str, values: Sequence[Value]) -> Value | None:
    """Of `builtins` or `math`. None where it has no rule, or no argument is an expression."""
    if name in ("min", "max") and len(values) == 1 and isinstance(values[0], Items):
        values = values[0].values if values[0].exact else ()
    values = [*map(meant, values)]
    if not (all(map(is_number, values)) and Tracked in map(type, values)):
        return None
    first, *others = sizes = [*map(_exact, values)]
    match name:
        case "int" | "floor" if not others:
            return _held(whole(first))
        case "float":
            return _held(first, True)
        case "ceil" | "round" if not others and not has_fraction(first):
            return _held(first)
        case "ceil" if not divides_by_symbol(first):
            return _held(-whole(-first))
        case "min" | "max" if others:
            gap = first - others[0]
            if isinstance(gap, int) and len(others) == 1:
                return values[(gap > 0) == (name == "min")]
            return _held(first if name == "max" and others == [1] else applied(name, *sizes))
    return _held(applied(name, *sizes), name in ("sqrt", "log", "log2"))


def comparison(left: Value, op: str, right: Value) -> Value | None:
    """A flag or a `Claim`. None where it has no rule."""
    if is_constant(left):
        left, right, op = right, left, {"<": ">", ">": "<", "<=": ">=", ">=": "<="}.get(op, op)
    facts = getattr(left, "facts", None)
    is_argument = isinstance(facts, Open) and facts.source != "unknown"
    if right is None and op in ("is", "is not", "==", "!=") and is_argument:
        return op in ("is not", "!=")
    if op in ("in", "not in"):
        among = right.values if isinstance(right, Items) and right.exact else []
    else:
        among = [right] * (isinstance(right, str | bool) and op in ("==", "!=", "is", "is not"))
    constants = [each for each in among if is_constant(each)]
    if among and len(constants) == len(among) and is_argument and facts.source == "argument":  # type: ignore[union-attr]
        is_in = op in ("in", "==", "is")
        return Tracked(BOOL, Claim("==" if is_in else "!=", 0, facts, constants))
    if op not in ("==", "!=", "<", "<=", ">", ">=") or not (is_number(left) and is_number(right)):
        return None
    if not symbols_of(one := _exact(left), other := _exact(right)):
        return None
    is_sized = _is_of_inputs(one - other) or (symbols_of(one) == symbols_of(other))
    if op in ("==", "!=") and is_sized and solving.never_equal(one, other):
        return op == "!="
    claim = Claim(op.replace("<", ">"), other - one if op[0] == "<" else one - other)
    return Tracked(BOOL, claim) if (truth := _known(claim)) is None else truth


def _is_of_inputs(size: Size) -> bool:
    """An argument may be zero or a fraction."""
    return all(each.source == "input" for each in symbols_of(size)) and not any(
        isinstance(atom, Applied) for product in terms_of(size) for atom, _ in product
    )


def _known(claim: Claim) -> bool | None:
    if claim.subject is not None:
        return None
    difference = resolved(claim.difference)
    terms = terms_of(difference)
    least: Fraction | int = sum(terms.values())
    if not symbols_of(difference):
        return {"==": least == 0, "!=": least != 0, ">": least > 0, ">=": least >= 0}[claim.op]
    if claim.op[0] == ">" and _is_of_inputs(difference) and not divides_by_symbol(difference):
        if all(factor > 0 for product, factor in terms.items() if product):
            return True if least > 0 or (least == 0 and claim.op == ">=") else None
        if all(factor < 0 for product, factor in terms.items() if product):
            return False if least < 0 or (least == 0 and claim.op == ">") else None
    return None


def _claim_of(value: Value) -> Claim | None:
    facts = getattr(value, "facts", None)
    if isinstance(facts, Claim):
        return facts
    if isinstance(facts, Open) and facts.source == "argument" and known_of(value) == BOOL:
        return Claim("==", 0, facts, [True])
    if isinstance(facts, Open) and facts.source == "argument" and facts.size is None:
        return Claim("!=", 0, facts, ["" if known_of(value) == STR else False])
    return Claim("!=", _exact(value)) if facts and is_number(value) else None


def decide(trail: Trail, value: Value, key: Hashable, wanted: bool | None = None) -> bool | None:
    """The truth of a value on this path. The arguments of a constructor are chosen to give one.

    What is `wanted` is the outcome that passes a check, and is also assumed of inputs.
    """
    if (claim := _claim_of(value)) is None:
        return None
    if claim.subject is not None:
        return _decide_constant(trail, claim, claim.subject, key, wanted)
    difference = claim.difference = resolved(claim.difference)
    if (truth := _known(claim)) is not None:
        return truth
    for outcome, each in ((True, claim), (False, claim.negated())):
        sides = (each.difference, -each.difference) if each.op[0] != ">" else (each.difference,)
        if any(trail.has_assumed(side, each.op) for side in sides):
            return outcome
    if claim.op[0] != ">" and trail.differ(difference, 0):
        return claim.op == "!="
    if wanted is None:
        if not trail.guesses or any(s.source != "argument" for s in symbols_of(difference)):
            return None
        likely = _is_likely(claim)
        wanted = trail.choose(key, (likely, not likely), usual=1)
    held = claim if wanted else claim.negated()
    trail.assumed.append((held.difference, held.op))
    if held.op == "==":
        trail.learn(difference, 0)
    return wanted


def _is_likely(claim: Claim) -> bool:
    """Sizes are large, differ and divide. A number that is compared with a small one may be it."""
    terms = terms_of(claim.difference)
    if claim.op[0] == ">":
        return sum(factor for product, factor in terms.items() if product) >= 0
    has_rest = solving.is_rest(claim.difference)
    is_setting = len(terms) == 2 and ONE in terms
    return (has_rest or is_setting) == (claim.op == "==")


def _decide_constant(
    trail: Trail, claim: Claim, subject: Open, key: Hashable, wanted: bool | None
) -> bool | None:
    now = meant(Tracked(ANY, subject))
    if not isinstance(now, Tracked):
        is_among = now in claim.among or (claim.among[0] in (False, "") and not now)
        return is_among == (claim.op == "==")
    free = [each for each in claim.among if each not in subject.excluded]
    if free and wanted is None and not trail.guesses:
        return None
    options: list[Value] = [*free, ANY] if free and free[0] else [ANY, *free]
    if wanted is not None and free:
        options = [*free] if wanted == (claim.op == "==") else [ANY]
    if (chosen := trail.choose(key, options, usual=1)) is ANY:
        subject.excluded += free
    elif isinstance(chosen, int) and subject.size is not None:
        trail.learn(subject.size, int(chosen))
    else:
        subject.meaning = chosen
    return (chosen is not ANY) == (claim.op == "==")


def count(trail: Trail, value: Value, key: Hashable) -> Value:
    """How often something is repeated. If only arguments say so, they are chosen to give a few."""
    size = size_of(value) if isinstance(value, Tracked) and is_number(value) else None
    if size is None or not trail.guesses or any(s.source != "argument" for s in symbols_of(size)):
        return value
    trail.choose_count(key, size)
    return meant(value)
