"""Sizes as expressions: sums of products of symbols, with Python's operators.

A size that is known is a plain int, so code that works out sizes is written once for both.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from math import gcd, lcm
from typing import Literal, TypeAlias

from nncheck.analysis.domains.tensors.rigour import is_rigorous

MOST_PARTS = 48
"""An expression with more symbols and terms than this, counted at every depth, is unknown."""
LARGEST = 2**63

Source: TypeAlias = Literal["argument", "input", "unknown"]
Factor: TypeAlias = int | Fraction
_serials = count()


@dataclass(slots=True, eq=False)
class Symbol:
    """A constructor's argument, an axis of an input, or a number from code that is not followed.

    It gets a `value` when the code shows what it has to be.
    """

    source: Source
    name: str = "?"
    value: "Size | None" = None
    is_lazy: bool = False
    """Whether it is a size that a layer takes from its first input."""
    serial: int = field(default_factory=_serials.__next__)


@dataclass(frozen=True, slots=True)
class Applied:
    """`left // right`, `left % right`, or a function that is not looked into, such as `max`."""

    op: str
    operands: "tuple[Size, ...]"


Atom: TypeAlias = Symbol | Applied
Product: TypeAlias = frozenset[tuple[Atom, int]]
"""Atoms with their powers. A division by a symbol that leaves no rest is a negative power."""
Terms: TypeAlias = dict[Product, Factor]
ONE: Product = frozenset()


class Expression:
    """Make one with `symbol`, and with operators."""

    __slots__ = ("_hash", "parts", "symbols", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.symbols: set[Symbol] = set()
        self.parts = len(terms)
        self._hash: int | None = None
        for product in terms:
            for atom, _ in product:
                self.parts += 1
                if isinstance(atom, Symbol):
                    self.symbols.add(atom)
                    continue
                for operand in atom.operands:
                    if isinstance(operand, Expression):
                        self.symbols |= operand.symbols
                        self.parts += operand.parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.terms == other.terms

    def __repr__(self) -> str:
        return spelled(self)

    def __add__(self, other: "Size") -> "Size":
        if other == 0:
            return self
        terms = dict(self.terms)
        for product, factor in terms_of(other).items():
            terms[product] = terms.get(product, 0) + factor
        return from_terms(terms)

    def __mul__(self, other: "Size") -> "Size":
        return self if other == 1 else from_terms(_times(self.terms, terms_of(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: int) -> "Size":
        return -self + other

    def __floordiv__(self, other: "Size") -> "Size":
        return _floor(self, other)

    def __rfloordiv__(self, other: int) -> "Size":
        return _floor(other, self)

    def __mod__(self, other: "Size") -> "Size":
        return _rest(self, other)

    def __rmod__(self, other: int) -> "Size":
        return _rest(other, self)


Size: TypeAlias = int | Expression


def symbol(source: Source, name: str = "?") -> Expression:
    return _of(Symbol(source, name))


def unknown() -> Expression:
    """A size of which only this is known: it equals itself."""
    return symbol("unknown")


def lazy() -> Expression:
    return _of(Symbol("unknown", is_lazy=True))


def applied(op: str, *operands: Size) -> Size:
    made = _of(Applied(op, operands))
    return made if made.parts <= MOST_PARTS else unknown()


def _of(atom: Atom) -> Expression:
    return Expression({frozenset({(atom, 1)}): 1})


def terms_of(size: Size | Fraction) -> Terms:
    return size.terms if isinstance(size, Expression) else {ONE: size}


def from_terms(terms: Terms) -> Size:
    kept = {product: factor for product, factor in terms.items() if factor}
    if any(abs(f.numerator) > LARGEST or f.denominator > LARGEST for f in kept.values()):
        return unknown()
    if not kept or (len(kept) == 1 and ONE in kept and kept[ONE].denominator == 1):
        return int(kept.get(ONE, 0))
    made = Expression(kept)
    return made if made.parts <= MOST_PARTS else unknown()


def atom_of(size: Size) -> Atom | None:
    """The one atom that a size is."""
    if isinstance(size, Expression) and len(size.terms) == 1:
        ((product, factor),) = size.terms.items()
        if factor == 1 and len(product) == 1:
            ((atom, power),) = product
            return atom if power == 1 else None
    return None


def symbols_of(*sizes: Size) -> set[Symbol]:
    return {each for size in sizes if isinstance(size, Expression) for each in size.symbols}


def product_of(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def scaled(size: Size, factor: Factor | float) -> Size:
    """It may have fractions until `whole` is applied."""
    exact = Fraction(factor).limit_denominator(10_000)
    return from_terms(_times(terms_of(size), {ONE: exact})) if exact or not factor else unknown()


def whole(size: Size) -> Size:
    """Rounded down."""
    if is_rigorous() and divides_by_symbol(size):
        return applied("floor", size)
    common = lcm(*(factor.denominator for factor in terms_of(size).values()))
    return size * common // common


def divides_by_symbol(size: Size) -> bool:
    return any(power < 0 for product in terms_of(size) for _, power in product)


def has_fraction(size: Size) -> bool:
    return divides_by_symbol(size) or any(f.denominator > 1 for f in terms_of(size).values())


def quotient(size: Size, divisor: Size) -> Size:
    """For a division that is known to leave no rest."""
    ours, theirs = terms_of(size), terms_of(divisor)
    if divisor == 0:
        return unknown()
    product, factor = next(iter(theirs.items()))
    inverse: Terms = {frozenset((atom, -power) for atom, power in product): Fraction(1) / factor}
    if len(theirs) == 1:
        return from_terms(_times(ours, inverse))
    for term in ours.items():
        if _times(guess := _times(dict([term]), inverse), theirs) == ours:
            return from_terms(guess)
    return applied("//", size, divisor)


def _times(ours: Terms, theirs: Terms) -> Terms:
    terms: Terms = {}
    for left, factor in ours.items():
        for right, other in theirs.items():
            product = left or right
            if left and right:
                powers = dict(left)
                for atom, power in right:
                    powers[atom] = powers.get(atom, 0) + power
                product = frozenset(pair for pair in powers.items() if pair[1])
            terms[product] = terms.get(product, 0) + factor * other
    return terms


def _floor(size: Size, divisor: Size) -> Size:
    """In one form for each value, as far as that is cheap, so that equal sizes look equal."""
    if divisor == 1 or size in (0, divisor):
        return 1 if size == divisor else size
    if isinstance(divisor, Expression):
        is_product = len(terms_of(size)) == len(divisor.terms) == 1
        is_even = is_product and not (is_rigorous() and has_fraction(quotient(size, divisor)))
        return quotient(size, divisor) if is_even else applied("//", size, divisor)
    if divisor <= 0:
        return _floor(-size, -divisor) if divisor else unknown()
    terms = terms_of(size)
    if (common := lcm(*(factor.denominator for factor in terms.values()))) > 1:
        return _floor(size * common, divisor * common)
    if all(factor < 0 for product, factor in terms.items() if product) and any(terms):
        return -_floor(divisor - 1 - size, divisor)
    outside: Terms = {p: f // divisor for p, f in terms.items() if not p or f % divisor == 0}
    inside = {p: int(f if p else f % divisor) for p, f in terms.items() if f % divisor}
    if not any(inside):
        return from_terms(outside)
    shared = gcd(divisor, *(factor for product, factor in inside.items() if product))
    rest, divisor = from_terms({p: f // shared for p, f in inside.items()}), divisor // shared
    offset = int(terms_of(rest).get(ONE, 0))
    match atom_of(rest - offset):
        case Applied(op="//", operands=(inner, int() as first)):
            return from_terms(outside) + _floor(inner + offset * first, first * divisor)
    return from_terms(outside) + applied("//", rest, divisor)


def _rest(size: Size, divisor: Size) -> Size:
    if isinstance(divisor, int) and divisor > 0:
        return size - divisor * (size // divisor)
    return 0 if size in (0, divisor) else applied("%", size, divisor)


def resolved(size: Size) -> Size:
    """With the values that its symbols have got."""
    if isinstance(size, int) or all(each.value is None for each in size.symbols):
        return size
    total: Size = 0
    for product, factor in size.terms.items():
        term = from_terms({ONE: factor})
        for atom, power in product:
            value = product_of([_resolved(atom)] * abs(power))
            term = term * value if power > 0 else quotient(term, value)
        total = total + term
    is_fraction = isinstance(total, Expression) and not total.symbols
    return unknown() if is_fraction else total  # a division that was taken to leave no rest


def _resolved(atom: Atom) -> Size:
    if isinstance(atom, Symbol):
        return _of(atom) if atom.value is None else resolved(atom.value)
    operands = [resolved(operand) for operand in atom.operands]
    known = [operand for operand in operands if isinstance(operand, int)]
    if atom.op in ("//", "%"):
        return (_floor if atom.op == "//" else _rest)(*operands)
    if len(known) == len(operands) and atom.op in ("min", "max"):
        return min(known) if atom.op == "min" else max(known)
    return unknown() if len(known) == len(operands) else applied(atom.op, *operands)


def is_known(size: Size) -> bool:
    """Whether it can be told in the user's own names."""
    return all(each.source != "unknown" for each in symbols_of(size))


def spelled(size: Size) -> str:
    """As Python, or `?`."""
    if isinstance(size, int) or not is_known(size):
        return str(size) if isinstance(size, int) else "?"
    common = lcm(*(factor.denominator for factor in size.terms.values()))
    below = {atom: -power for product in size.terms for atom, power in product if power < 0}
    if len(size.terms) > 1 and (common > 1 or below):  # only the whole sum leaves no rest
        divisor = from_terms({frozenset(below.items()): common})
        text = spelled(divisor)
        return f"({spelled(size * divisor)}) // " + (f"({text})" if " " in text else text)
    terms = [(not p, f < 0, " ".join(_words(p, max(f, -f)))) for p, f in size.terms.items()]
    terms.sort(key=lambda term: (term[1], term[0], term[2]))
    if terms[0][1] and (" // " in terms[0][2] or " % " in terms[0][2]):
        return f"-({spelled(-size)})"  # a minus sign binds more tightly than a division
    text = " ".join(f"{'-' if is_negative else '+'} {term}" for _, is_negative, term in terms)
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _words(product: Product, factor: Factor) -> Iterator[str]:
    is_alone = len(product) == 1 and factor == 1 and next(iter(product))[1] == 1
    names = sorted((_spelled_atom(atom, is_alone), power) for atom, power in product)
    above = [name for name, power in names for _ in range(power)]
    yield " * ".join([str(factor.numerator)] * (factor.numerator != 1 or not above) + above)
    below = [name for name, power in names for _ in range(-power)]
    yield from (f"// {name}" for name in [factor.denominator] * (factor.denominator > 1) + below)


def _spelled_atom(atom: Atom, is_alone: bool) -> str:
    if isinstance(atom, Symbol):
        return atom.name
    if atom.op.isidentifier():
        return f"{atom.op}({', '.join(map(spelled, atom.operands))})"
    is_plain = [isinstance(o, int) or isinstance(atom_of(o), Symbol) for o in atom.operands]
    sides = (
        spelled(o) if ok else f"({spelled(o)})"
        for o, ok in zip(atom.operands, is_plain, strict=True)
    )
    text = f" {atom.op} ".join(sides)
    return text if is_alone else f"({text})"
