"""A parameter's type, from its default, its uses and its callers. ANY where these do not tell."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import reduce

from nncheck.analysis.domains.inference.demands import converts_arrays
from nncheck.analysis.domains.inference.slots import (
    ANY_SEQUENCE,
    ARRAY,
    NUMBER,
    OPERAND,
    VAGUE,
    Given,
    Slot,
    identity,
)
from nncheck.analysis.domains.inference.terms import FUNCTION, MOST_THINGS, is_whole
from nncheck.analysis.names.annotations import SEQUENCE, container
from nncheck.analysis.python.kinds import NUMBERS, is_module, is_tensor
from nncheck.analysis.python.values import Value
from nncheck.facts import library
from nncheck.facts.script_types import DICT, LIST, MODULE, TUPLE, held
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NEVER,
    NONE,
    STR,
    TENSOR,
    Instance,
    TupleType,
    Type,
    alternatives,
    is_subtype,
    union,
)

_PLAIN = frozenset({BOOL, INT, FLOAT, STR})
_RATES = re.compile(r"drop|prob|decay|momentum|ratio$|rate$|^p$")
"""As in `drop=0`. Such a name only ever widens an int, of which no use asks that it be one."""
_WITHIN: dict[Type, tuple[Type, ...]] = {
    OPERAND: (NUMBER, ARRAY, FLOAT, TENSOR),
    NUMBER: (FLOAT,),
    ARRAY: (TENSOR,),
}


class Solver:
    """One solution for the evidence as it stands."""

    def __init__(self) -> None:
        self._allowed: dict[Slot, Type] = {}
        self._offered: dict[Slot, Type] = {}
        self._types: dict[Slot, Type] = {}

    def type_of(self, slot: Slot) -> Type:
        """NEVER for an attribute that nothing has set so far."""
        if slot not in self._types:
            self._types[slot] = NEVER  # a parameter that comes back to itself adds nothing
            self._types[slot] = slot.settled or self._from_all(slot)
        return self._types[slot]

    def things_of(self, slot: Slot) -> dict[Hashable, Value]:
        sources, found = [slot], dict[Hashable, Value]()
        for source in sources:
            for given in self._arguments(source):
                found |= {identity(each): each for each in given.things}
                sources += sorted(given.slots.difference(sources), key=_position)
        return found if len(found) <= MOST_THINGS else {}  # such as all of a library's models

    def _arguments(self, slot: Slot) -> list[Given]:
        return [slot.default, *(each for listed in slot.given.values() for each in listed)]

    def _from_all(self, slot: Slot) -> Type:
        arguments = [
            each.types.union(*(alternatives(self.type_of(s)) - {NONE} for s in each.slots))
            if each.is_open
            else each.types
            for listed in slot.given.values()
            for each in listed
        ]
        if slot.parameter is None:
            return union(type_ for types in arguments for type_ in types)
        given, minds_none = self._arguments(slot), _minds_none(slot)
        if not any(each.is_float_literal for each in given) and _needs_int(self.allowed(slot)):
            # Arithmetic and `item()` give a number, of which that it is an int is not known.
            arguments = [frozenset(INT if t == FLOAT else t for t in each) for each in arguments]
        if slot.demands and not minds_none:
            arguments = [each - {NONE} if ANY in each else each for each in arguments]
        # No path too many gives the default of a parameter that is passed on as it is.
        arguments += [
            frozenset([type_])
            for each in given
            for source in each.slots
            for type_ in source.default.types
            if each.is_open or type_ in each.types
            if type_ is not ANY and (type_ != NONE or (not each.is_open and minds_none))
        ]
        return self._decided(slot, arguments)

    def _offer(self, slot: Slot) -> Type:
        """What a parameter takes, whoever calls. It is a demand on those who pass theirs on."""
        if slot not in self._offered:
            self._offered[slot] = ANY
            found = slot.settled or self._decided(slot, [])
            is_open = found is ANY and not slot.cases and self.allowed(slot) in VAGUE
            self._offered[slot] = self.allowed(slot) if is_open else found
        return self._offered[slot]

    def allowed(self, slot: Slot) -> Type:
        """What its uses leave possible where it passes no test of its class.

        NEVER if they contradict each other.
        """
        if slot not in self._allowed:
            self._allowed[slot] = ANY
            found = _meet_all(slot.demands)
            others = [self._offer(each) for each in slot.passed_to]
            others += [each.settled for each in slot.lent_to if each.settled]
            others += [_operand(kind, self.allowed(each)) for kind, each in slot.results.items()]
            for other in (*others, self._sequence(slot)):
                found = found if (both := meet(found, other)) == NEVER else both
            if slot.parts and not slot.cases and (held_ := alternatives(found).difference(NUMBERS)):
                found = union(held_)
            is_foreign = slot.attributes or slot.is_called
            self._allowed[slot] = ANY if is_foreign and found in (*VAGUE, TENSOR) else found
        return self._allowed[slot]

    def _sequence(self, slot: Slot) -> Type:
        """One of numbers or texts. A tensor can be gone through too, so other items tell little."""
        if any(isinstance(key, str) for key in slot.parts):
            return ANY
        item = self._item(slot)
        if item not in _PLAIN or slot.attributes or slot.is_joined:
            return ANY
        is_pair = len(slot.lengths) == 1 and ... not in slot.parts
        return TupleType((item,) * min(slot.lengths)) if is_pair else container(SEQUENCE, item)

    def _item(self, slot: Slot) -> Type:
        """The one type that all items need, if there is one."""
        known = {self._with_cases(each, self.allowed(each)) for each in slot.parts.values()}
        found = _meet_all(known)
        return ANY if found in (NEVER, *VAGUE) else _trimmed(found, set())

    def _decided(self, slot: Slot, arguments: list[frozenset[Type]]) -> Type:
        allowed = self.allowed(slot)
        default = slot.default.types
        is_definite = allowed not in (ANY, NEVER) and VAGUE.isdisjoint(alternatives(allowed))
        if is_definite and (apart := [t for t, case in slot.cases.items() if case.parts]):
            # What it would be as an item, such as a pair of sizes, it cannot be as a whole.
            kept = (e for e in alternatives(allowed) if not any(_is_kind(e, t) for t in apart))
            allowed = allowed if (rest := union(kept)) == NEVER else rest
        if slot.cases and not slot.has_other_cases:
            allowed, is_definite = self._with_cases(slot, NEVER), True
        known = set((default | slot.seen) - {ANY})
        for types in arguments:
            # Of a value with several types, the analysis may have followed a path too many.
            fitting = {each for each in types - {ANY} if _fits(each, allowed, slot)}
            known |= fitting or types - {ANY}
        optional = {NONE} & (known | slot.provided)
        known -= {NONE}
        is_partial = any(ANY in types for types in (*arguments, default))
        if is_partial and slot.is_doubted and NONE not in optional | alternatives(allowed):
            return ANY
        if is_definite:
            # torch takes None for much that has another default, such as the end of a slice.
            meant = union(alternatives(allowed) - {NONE}) if default - {NONE} else allowed
            found = _covering(_trimmed(meant, known), known)
        else:
            is_backed = (default | slot.seen) - {NONE, ANY} or allowed in VAGUE or slot.is_called
            if allowed == NEVER or (is_partial and not is_backed):
                return ANY
            found = self._supplied(slot, known, allowed, default)
        if found in (ANY, NEVER):
            return ANY
        return union((self._with_cases(slot, found), *slot.provided, *optional))

    def _supplied(
        self, slot: Slot, known: set[Type], allowed: Type, default: frozenset[Type]
    ) -> Type:
        """Where the uses do not settle the type, what it is given does."""
        if not known:
            is_input = _is_input(slot) and (allowed == ARRAY or _is_first(slot))
            is_input = is_input and not (slot.function and converts_arrays(slot.function))
            is_tensor_ = is_input and allowed in (ARRAY, OPERAND) and not default - {NONE}
            return TENSOR if is_tensor_ else STR if STR in slot.provided else ANY
        function = slot.function
        is_generic = not slot.is_used or (slot.is_called and _is_given_back(slot))
        if function and not function.owner and is_generic and not default - {NONE}:
            return ANY  # a helper that takes anything
        if len(slot.cases) == 1 and all(_is_kind(each, *slot.cases) for each in known):
            # It may be something else too. Only where that is repeated into a tuple is it known.
            items = union(t for each in known for t in getattr(each, "items", [ANY]))
            sized = (
                t if len(getattr(t, "items", ())) == slot.spread > 1 else container(TUPLE, items)
                for t in known
            )
            return union((*sized, items)) if slot.spread and items is not ANY else ANY
        is_fractional = INT in default and not slot.is_counted and _is_fractional(slot)
        return union(
            FLOAT if each == INT and is_fractional else self._loosened(slot, each) for each in known
        )

    def _loosened(self, slot: Slot, type_: Type) -> Type:
        """A type of an argument, made as wide as the uses allow."""
        if is_module(type_):
            is_plain = all(library.has_member(MODULE.name, name) for name in slot.attributes)
            is_holder = bool(slot.parts) or not library.LIST_CONTAINERS.isdisjoint(
                {getattr(type_, "name", "")} - {"torch.nn.Sequential"}
            )
            return MODULE if is_plain and not is_holder else type_
        items = (
            type_.items if isinstance(type_, TupleType) else held(type_, LIST) + held(type_, TUPLE)
        )
        item = union(items)
        if isinstance(type_, TupleType) and type_.fallback.name != TUPLE:
            return type_
        if (items and item == NEVER) or type_ == TupleType(()):  # an empty one
            item = self._item(slot)
        if not _PLAIN.issuperset(alternatives(item)) or item == NEVER or slot.lengths:
            return type_
        if (
            isinstance(type_, TupleType)
            and len(items) == 2
            and (slot.is_starred or ... not in slot.parts)
        ):
            return type_
        if (
            slot.attributes
            or slot.cases
            or slot.results
            or OPERAND in slot.demands
            or slot.is_joined
        ):
            return container(TUPLE, item) if isinstance(type_, TupleType) else type_
        return container(SEQUENCE, item)

    def _with_cases(self, slot: Slot, rest: Type) -> Type:
        """With the classes that the code tests for. An item is as the rest, for want of more."""
        found = [rest]
        for tested, case in slot.cases.items() if rest is not ANY else ():
            if any(_is_kind(each, tested) and is_whole(each) for each in alternatives(rest)):
                continue
            name = getattr(tested, "name", "")
            if name not in (TUPLE, LIST, SEQUENCE):
                found.append(tested)
                continue
            wanted = [e for e in alternatives(self.allowed(case)) if _is_kind(e, ANY_SEQUENCE)]
            item = self._item(case)
            plain = union(each for each in alternatives(union(found)) - {NONE} if not _holds(each))
            item = item if item is not ANY else plain if plain not in (NEVER, *VAGUE) else ANY
            length = min(case.lengths, default=slot.spread)
            if name != LIST and wanted and isinstance(wanted[0], TupleType):
                found.append(wanted[0])
            elif item is ANY:
                return ANY
            elif name != LIST and length:
                found.append(TupleType((item,) * length))
            else:
                found.append(container(name, item))
        return union(found)


def meet(one: Type, other: Type) -> Type:
    """What is of both types."""
    if one is ANY or other is ANY:
        return other if one is ANY else one
    pairs = ((a, b) for a in alternatives(one) for b in alternatives(other))
    return union(a if _is_within(a, b) else b if _is_within(b, a) else NEVER for a, b in pairs)


def _meet_all(types: Iterable[Type]) -> Type:
    return reduce(meet, [ANY, *sorted(types, key=repr)])


def _is_within(one: Type, other: Type) -> bool:
    if other in VAGUE:
        return one == other or any(_is_within(one, each) for each in _WITHIN[other])
    if isinstance(one, TupleType) and (items := held(other, SEQUENCE)):
        return all(is_subtype(each, items[0]) for each in one.items)
    if isinstance(other, TupleType) and not isinstance(one, TupleType):
        return False
    return one not in VAGUE and (is_subtype(one, other) or (one == BOOL and other in (INT, FLOAT)))


def _fits(type_: Type, allowed: Type, slot: Slot) -> bool:
    if type_ == NONE and (NONE in slot.provided or _minds_none(slot)):
        return True
    if allowed is ANY or any(_is_kind(type_, each) for each in slot.cases):
        return True
    return any(_is_within(type_, each) for each in alternatives(allowed))


def _is_kind(type_: Type, tested: Type) -> bool:
    """Whether a value of one type passes a test for the class of another."""
    names = {TUPLE, SEQUENCE} if isinstance(type_, TupleType) else set()
    names |= {type_.name, *type_.ancestors} if isinstance(type_, Instance) else set()
    return getattr(tested, "name", "") in names


def _holds(type_: Type) -> bool:
    return _is_kind(type_, ANY_SEQUENCE) or bool(held(type_, DICT))


def _operand(kind: str, result: Type) -> Type:
    """What arithmetic that gives `result` asks of an operand."""
    kinds = alternatives(result) - {NONE}
    if kinds and all(is_tensor(each) or each == ARRAY for each in kinds):
        return {"sum": OPERAND, "mixed": OPERAND, "difference": ARRAY}.get(kind) or union(kinds)
    if INT in kinds and FLOAT not in kinds and kind not in ("fraction", "mixed"):
        return INT
    return NUMBER if kinds & {INT, FLOAT, NUMBER} else OPERAND


def _is_fractional(slot: Slot) -> bool:
    is_rate = slot.parameter is not None and _RATES.search(slot.parameter.name) is not None
    return (
        is_rate
        or slot.is_fractional
        or NUMBER in slot.demands
        or any(
            each.is_fractional or not each.demands.isdisjoint((FLOAT, NUMBER))
            for each in slot.results.values()
        )
    )


def _trimmed(allowed: Type, known: set[Type]) -> Type:
    """Where torch takes an int or any sequence of them, as for `dim`, an int is meant."""
    kinds, ints = alternatives(allowed), container(SEQUENCE, INT)
    is_needed = INT not in kinds or any(map(_holds, known))
    return allowed if is_needed else union(kinds - {ints})


def _covering(allowed: Type, known: Iterable[Type]) -> Type:
    more = [t for t in known if not any(_is_within(t, each) for each in alternatives(allowed))]
    unknown = [each for each in alternatives(allowed) if not is_whole(each) and each != FUNCTION]
    # What the callers give fills in what an annotation such as `list` leaves open.
    filled = [t for t in known if any(_is_within(t, each) for each in unknown) and is_whole(t)]
    kept = alternatives(allowed).difference(unknown if filled else ())
    return union((*kept, *filled, *map(_any_length, more)))


def _any_length(type_: Type) -> Type:
    if isinstance(type_, Instance) and NEVER in type_.arguments:
        return replace(type_, arguments=(ANY,) * len(type_.arguments))
    return type_


def _minds_none(slot: Slot) -> bool:
    """Whether it, or a parameter that it is passed on to, is anywhere compared with None."""
    reached, pending = {slot}, [slot]
    for each in pending:
        if each.meets_none:
            return True
        pending += each.passed_to.keys() - reached
        reached.update(each.passed_to)
    return False


def _needs_int(allowed: Type) -> bool:
    return INT in alternatives(allowed) and FLOAT not in alternatives(allowed)


def _is_given_back(slot: Slot) -> bool:
    """Whether its function may return it as it is."""
    statements = slot.function.statements if slot.function else ()
    results = [each.value for each in statements if isinstance(each, tree.Return)]
    for each in results:
        results += (each.body, each.orelse) if isinstance(each, tree.IfExp) else ()
    names = {each.id for each in results if isinstance(each, tree.Name)}
    return slot.parameter is not None and slot.parameter.name in names


def _is_input(slot: Slot) -> bool:
    return (
        slot.function is not None
        and slot.function.owner is not None
        and slot.function.name != "__init__"
    )


def _is_first(slot: Slot) -> bool:
    function = slot.function
    return bool(
        function
        and function.name == "forward"
        and function.node.parameters[1:2] == [slot.parameter]
    )


def _position(slot: Slot) -> tuple[str, int]:
    function, parameter = slot.function, slot.parameter
    return (function.module.name, parameter.start) if function and parameter else ("", 0)
