"""The axes, in jaxtyping's notation, that fit the tensors of all cases."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from nncheck.analysis.domains.tensors.signatures.cases import Case, View
from nncheck.analysis.domains.tensors.signatures.naming import Origin, candidates
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot
from nncheck.analysis.domains.tensors.sizes import (
    Expression,
    Size,
    Symbol,
    atom_of,
    spelled,
    symbols_of,
)
from nncheck.types.axes import size_of

_LONGEST_FORMULA = 16
_TELLING = (Origin.ARGUMENT, Origin.OWN_VARIABLE, Origin.SETTING)


@dataclass(eq=False)
class _Axis:
    """One axis of a slot, or its run of any number of them, with what it is in each case."""

    slot: Slot
    values: dict[int, Hashable]
    position: int
    is_run: bool = False
    text: str = ""

    @property
    def sizes(self) -> dict[int, Size]:
        return {n: size for n, size in self.values.items() if isinstance(size, int | Expression)}

    def equals(self, other: "_Axis") -> bool:
        shared = self.values.keys() & other.values.keys()
        return bool(shared) and all(self.values[n] == other.values[n] for n in shared)


@dataclass(eq=False)
class _Group:
    """Axes that are equal. Those that are `stretched` may be 1 instead."""

    axes: list[_Axis]
    stretched: list[_Axis] = field(default_factory=list)
    is_told: bool = False
    """Whether it is a number, or has a name from the code."""

    @property
    def is_shared(self) -> bool:
        return len(self.axes) + len(self.stretched) > 1

    @property
    def number(self) -> int | None:
        values = {value for axis in self.axes for value in axis.values.values()}
        only = values.pop()
        return only if isinstance(only, int) and not values else None


def patterns(
    cases: Sequence[Case], slots: Sequence[Slot], optional: Collection[Slot], kept: Collection[Slot]
) -> dict[Slot, tuple[str, ...]]:
    """For the slots that are to be `kept`, and those of which enough is known to be worth it.

    `optional` slots may hold None, and so cannot bind a name that a formula needs.
    """
    views = {s: {n: c.views[s] for n, c in enumerate(cases) if s in c.views} for s in slots}
    views = {slot: own for slot, own in views.items() if own}
    axes = _best_layout(views, cases)
    groups = _grouped(axes)
    _stretch(groups, cases)
    groups = [group for group in groups if group.axes]
    bound = [
        g for g in groups if any(a.slot.name != RESULT and a.slot not in optional for a in g.axes)
    ]
    _name(groups, bound, cases)
    texts = {slot: _tidied([a.text for a in axes if a.slot == slot]) for slot in views}
    told = {axis.slot for g in groups if g.is_told for axis in (*g.axes, *g.stretched)}
    worthy = [
        slot for slot, own in texts.items() if slot in kept or slot in told or "..." not in own
    ]
    return texts if len(worthy) == len(texts) else patterns(cases, worthy, optional, kept)


def _axes(slot: Slot, views: Mapping[int, View], before: int) -> Iterator[_Axis]:
    """If its rank varies, with so many single axes before its run, as far as it has them."""
    whole = {
        n: (*v.first, *[(v.lead, len(v.first))] * bool(v.lead), *v.last) for n, v in views.items()
    }
    ranks = {len(v.last) for v in views.values() if not v.lead}
    opened = [v for v in views.values() if v.lead]
    if len(ranks) == 1 and not opened:
        for at in range(ranks.pop()):
            yield _Axis(slot, {n: own[at] for n, own in whole.items()}, at)
        return
    before = min([before, *ranks, *(len(v.first) for v in opened)])
    after = min([*(rank - before for rank in ranks), *(len(v.last) for v in opened)])
    for at in range(before):
        yield _Axis(slot, {n: own[at] for n, own in whole.items()}, at)
    yield _Axis(slot, {n: own[before : len(own) - after] for n, own in whole.items()}, before, True)
    for at in range(-after, 0):
        yield _Axis(slot, {n: own[at] for n, own in whole.items()}, at)


def _best_layout(views: Mapping[Slot, Mapping[int, View]], cases: Sequence[Case]) -> list[_Axis]:
    """Where ranks vary, axes can be counted from the front or the back. Take what says most."""

    def laid_out(before: Mapping[Slot, int]) -> list[_Axis]:
        return [axis for slot, own in views.items() for axis in _axes(slot, own, before[slot])]

    def worth(before: Mapping[Slot, int]) -> int:
        return sum(_worth(group, cases) for group in _grouped(laid_out(before)))

    best = max((dict.fromkeys(views, n) for n in range(4)), key=worth)
    for slot in views:
        best = max([best, *(best | {slot: n} for n in range(4))], key=worth)
    return laid_out(best)


def _worth(group: _Group, cases: Sequence[Case]) -> int:
    if group.axes[0].is_run:
        return 3 * (len(group.axes) - 1)
    axis = group.axes[0]
    named = [set(cases[n].names.get(size, ())) for n, size in axis.sizes.items()]
    is_told = group.number is not None or bool(set.intersection(*named))
    return 2 * (len(group.axes) - 1) + is_told


def _grouped(axes: Sequence[_Axis]) -> list[_Group]:
    groups: list[_Group] = []
    for axis in axes:
        group = next((g for g in groups if all(map(axis.equals, g.axes))), None)
        if group is None:
            groups.append(group := _Group([]))
        group.axes.append(axis)
    return groups


def _stretch(groups: Sequence[_Group], cases: Sequence[Case]) -> None:
    """Give a lone axis of an input to a group that it is broadcast to."""

    def is_stretched(axis: _Axis, target: _Axis) -> bool:
        return all(
            n in target.sizes and (size == 1 or target.sizes[n] in cases[n].stretched[size])
            for n, size in axis.sizes.items()
        )

    for group in groups:
        axis = group.axes[0]
        if group.is_shared or axis.is_run or axis.slot.name == RESULT or group.number is not None:
            continue
        for other in reversed(groups):
            if other is not group and other.axes and is_stretched(axis, other.axes[0]):
                other.stretched.append(group.axes.pop())
                break


def _name(groups: Sequence[_Group], bound: Sequence[_Group], cases: Sequence[Case]) -> None:
    singles = [g for g in groups if not g.axes[0].is_run and g.number is None]
    formulas = {g: f for g in singles if (f := _Formula.of(g, [b for b in bound if b in singles]))}
    needed = {used for formula in formulas.values() for used in formula.groups.values()}
    offers = [
        (origin, rank, group, name)
        for group in singles
        for rank, (origin, name) in enumerate(_candidates(group, cases))
        if group not in formulas or origin is Origin.ARGUMENT
    ]
    names: dict[_Group, str] = {}
    for _, _, group, name in sorted(offers, key=lambda offer: offer[0]):
        if group not in names and name not in names.values():
            names[group] = name
    for group in groups:
        group.is_told = group in names or group.number is not None
        if not (group.is_told or group in formulas) and (group.is_shared or group in needed):
            names[group] = next(n for n in _stock(group, groups) if n not in names.values())
    for group in groups:
        text = names.get(group, "_") if group.number is None else str(group.number)
        if group in formulas and group not in names:
            text = formulas[group].text(names)
        for axis in group.axes:
            axis.text = text if not axis.is_run else "..." if text == "_" else f"*{text}"
        for axis in group.stretched:
            axis.text = f"#{text}"


def _candidates(group: _Group, cases: Sequence[Case]) -> list[tuple[Origin, str]]:
    def of(axis: _Axis) -> list[tuple[Origin, str]]:
        return candidates([(cases[n].names, size) for n, size in axis.sizes.items()])

    found = [each for axis in (*group.axes, *group.stretched) for each in of(axis)]
    if not group.is_shared and group.axes[0].slot.name == RESULT:  # these were for other tensors
        return [each for each in found if each[0] in _TELLING]
    return found


def _stock(group: _Group, groups: Sequence[_Group]) -> Iterator[str]:
    """Names for what the code has none for."""
    first = group.axes[0]
    own = [axis for g in groups for axis in (*g.axes, *g.stretched) if axis.slot == first.slot]
    if first.is_run:
        yield "shape" if len(own) == 1 else "batch" if first.position == 0 else "rest"
        yield from (f"axes{n}" for n in count(2))
    if not any(axis.is_run for axis in own):
        yield f"d{first.position}"
    yield from "nmkpq"
    yield from (f"n{n}" for n in count(2))


@dataclass
class _Formula:
    """An axis of the result, in terms of the `groups` that the inputs bind."""

    size: Expression
    groups: dict[Symbol, _Group]

    @staticmethod
    def of(group: _Group, bound: Sequence[_Group]) -> "_Formula | None":
        if group.stretched or any(axis.slot.name != RESULT for axis in group.axes):
            return None
        sizes = {n: size for axis in group.axes for n, size in axis.sizes.items()}
        for number, size in sizes.items():
            atoms = ((atom_of(g.axes[0].sizes.get(number, 0)), g) for g in bound)
            known = {atom: g for atom, g in atoms if isinstance(atom, Symbol)}
            if isinstance(size, Expression) and size.symbols <= known.keys():
                formula = _Formula(size, {each: known[each] for each in symbols_of(size)})
                return formula if formula._fits(sizes) else None
        return None

    def _fits(self, sizes: Mapping[int, Size]) -> bool:
        """The text is what is tried, since that is what jaxtyping will work out."""
        labels = {group: f"a{n}" for n, group in enumerate(self.groups.values())}
        text = self.text(labels)
        try:
            return len(text) <= _LONGEST_FORMULA and all(
                size == size_of(text, {labels[g]: g.axes[0].sizes[n] for g in labels}.__getitem__)
                for n, size in sizes.items()
            )
        except KeyError:
            return False

    def text(self, names: Mapping[_Group, str]) -> str:
        for symbol, group in self.groups.items():
            symbol.name, symbol.source = names[group], "input"
        return spelled(self.size).replace(" ", "")


def _tidied(texts: Sequence[str]) -> tuple[str, ...]:
    """An axis without a name says too little to stand beside an ellipsis, unless one follows it."""
    kept = [*texts]
    if "..." in kept:
        at = kept.index("...")
        kept[at + 1 :] = [] if set(kept[at + 1 :]) <= {"_"} else _stripped(kept[at + 1 :])
        kept[:at] = _stripped(kept[:at][::-1])[::-1]
    return tuple(kept)


def _stripped(texts: list[str]) -> list[str]:
    return texts[next((n for n, text in enumerate(texts) if text != "_"), len(texts)) :]
