"""Whether two sizes can be equal, and what that takes. Symbols stand for positive numbers."""

import itertools
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

from nncheck.analysis.domains.tensors.sizes import (
    ONE,
    Applied,
    Expression,
    Factor,
    Size,
    Symbol,
    Terms,
    atom_of,
    divides_by_symbol,
    from_terms,
    quotient,
    symbols_of,
    terms_of,
)

_LIKELY_SIZES = (6720, *range(512, 63, -16), *range(224, 256), *range(2, 64))
_FIRST_TO_GO = {"unknown": 0, "input": 1, "argument": 2}


class _Smooth(NamedTuple):
    """A size without its rounding. The true one lies between `low` and `high` more than this."""

    terms: Terms
    low: Fraction
    high: Fraction


def never_equal(one: Size, other: Size) -> bool:
    """For resolved sizes. To be equal only where an axis has shrunk to nothing does not count."""
    one, other = simplified(one), simplified(other)
    difference = one - other
    if isinstance(difference, int):
        return difference != 0
    if not _has_whole_root(difference):
        return True
    if (smooth := _smooth(difference)) is None:
        return _keeps_its_sign(one, other)
    if not _is_positive(difference):
        return False
    offset = smooth.terms.get(ONE, 0)
    slopes = [factor for product, factor in smooth.terms.items() if product and factor]
    if not slopes:
        return not smooth.low <= -offset <= smooth.high
    if len({slope > 0 for slope in slopes}) > 1:
        return False
    sign = 1 if slopes[0] > 0 else -1
    if isinstance(one, Expression) and isinstance(other, Expression):
        return sign * offset + min(sign * smooth.low, sign * smooth.high) > -2
    least = sum(sign * factor for product, factor in smooth.terms.items() if _grows(product))
    return least + sign * offset + min(sign * smooth.low, sign * smooth.high) > 0


def _keeps_its_sign(one: Size, other: Size) -> bool:
    """For products of rounded axes: whether one is the larger at every likely size."""
    symbols = sorted(symbols_of(one), key=lambda each: each.serial)
    if symbols_of(other) != set(symbols) or any(each.source != "input" for each in symbols):
        return False
    signs = set[int]()
    try:
        least = (
            _evaluated(other, dict.fromkeys(symbols, 1)),
            _evaluated(one, dict.fromkeys(symbols, 1)),
        )
        for step, size in itertools.product((0, 32), _LIKELY_SIZES):
            values = {each: size + n * step for n, each in enumerate(symbols)}
            sides = _evaluated(other, values), _evaluated(one, values)
            if min(sides) > 0 and sides != least:  # or an axis has shrunk to nothing
                signs.add((sides[0] > sides[1]) - (sides[0] < sides[1]))
            if 0 in signs or len(signs) > 1:
                return False
    except ArithmeticError:
        return False
    return bool(signs)


def _evaluated(size: Size, values: dict[Symbol, int]) -> Factor:
    """Raises ArithmeticError for a part that is not looked into."""
    total: Factor = 0
    for product, factor in terms_of(size).items():
        for atom, power in product:
            if isinstance(atom, Symbol):
                factor *= Fraction(values[atom]) ** power
            elif atom.op == "//" and isinstance(divisor := atom.operands[1], int) and power > 0:
                factor *= (_evaluated(atom.operands[0], values) // divisor) ** power
            else:
                raise ArithmeticError
        total += factor
    return total


def _grows(product: frozenset[tuple[Symbol | Applied, int]]) -> bool:
    return bool(product) and all(
        isinstance(atom, Symbol) and atom.source == "input" and power > 0 for atom, power in product
    )


def _is_positive(size: Expression) -> bool:
    """An unknown number may be zero or negative, so nothing follows from the sign of its term."""
    smooth = _smooth(size)
    left = from_terms(smooth.terms) if smooth else size
    return all(each.source != "unknown" for each in symbols_of(left))


def _has_whole_root(size: Expression) -> bool:
    """False for such as `8 * h * w - 300`."""
    terms = size.terms
    if any(power < 0 for product in terms for _, power in product) or not size.symbols:
        return True
    common = lcm(*(factor.denominator for factor in terms.values()))
    step = gcd(*(int(factor * common) for product, factor in terms.items() if product))
    return terms.get(ONE, 0) * common % step == 0


def _smooth(size: Size) -> _Smooth | None:
    """None if it has a part that is not looked into."""
    total: Size = 0
    low = high = Fraction(0)
    for product, factor in terms_of(size).items():
        term = from_terms({ONE: factor})
        for atom, power in product:
            part = from_terms({frozenset({(atom, power)}): 1})
            if isinstance(atom, Applied):
                inner, divisor = atom.operands[0], atom.operands[-1]
                if atom.op != "//" or not isinstance(divisor, int) or not (own := _smooth(inner)):
                    return None
                part = quotient(from_terms(own.terms), divisor)
                if power != 1:
                    return None
                ends = factor * (own.low - divisor + 1) / divisor, factor * own.high / divisor
                if len(product) > 1:  # the error grows with the other factors
                    ends = Fraction(0), Fraction(0)
                    if terms_of(part).get(ONE) or own.low != own.high:
                        return None
                low, high = low + min(ends), high + max(ends)
            term = term * part
        total = total + term
    return _Smooth(terms_of(total), low, high)


def solution(one: Size, other: Size) -> tuple[Symbol, Size] | None:
    """A symbol, and the value for which the two are equal. Arguments are the last to get one."""
    difference = one - other
    if isinstance(difference, int) or ((smooth := _smooth(difference)) and not any(smooth.terms)):
        return None
    order = sorted(difference.symbols, key=lambda s: (_FIRST_TO_GO[s.source], -s.serial))
    for candidate in (each for each in order if each.source == order[0].source):
        own = {p: f for p, f in difference.terms.items() if (candidate, 1) in p}
        rest = from_terms({p: -f for p, f in difference.terms.items() if p not in own})
        divisor = from_terms({p - {(candidate, 1)}: f for p, f in own.items()})
        if len(own) == 1 and rest != 0 and candidate not in symbols_of(rest, divisor):
            value = quotient(rest, divisor)
            is_whole = all(factor.denominator == 1 for factor in terms_of(value).values())
            if (isinstance(divisor, int) or _divides(value)) and is_whole:
                return candidate, value
    return None


def _divides(value: Size) -> bool:
    """Whether no input is left below the line, where it would make a size hard to read."""
    below = (atom for product in terms_of(value) for atom, power in product if power < 0)
    return all(isinstance(atom, Symbol) and atom.source == "argument" for atom in below)


def simplified(size: Size) -> Size:
    """The number that it is if its divisions leave no rest, where it divides by a symbol."""
    smooth = _smooth(size) if divides_by_symbol(size) else None
    return plain if smooth and isinstance(plain := from_terms(smooth.terms), int) else size


def are_unrelated(one: Size, other: Size) -> bool:
    """Whether it takes more than a division without a rest to make them equal."""
    smooth = _smooth(one - other)
    return any(smooth.terms) if smooth else symbols_of(one) != symbols_of(other)


def is_rest(size: Size) -> bool:
    """Whether it is what some division leaves."""
    if smooth := _smooth(size):
        return not any(smooth.terms)
    atoms = (atom for product in terms_of(size) for atom, _ in product)
    return any(isinstance(atom, Applied) and atom.op == "%" for atom in atoms)


def is_free(size: Size) -> bool:
    """Whether nothing says that it is not 1."""
    atom = atom_of(size)
    is_unknown = any(each.source == "unknown" for each in symbols_of(size))
    return is_unknown or (isinstance(atom, Symbol) and atom.source == "input")
