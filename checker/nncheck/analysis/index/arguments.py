"""Which argument of a call goes to which parameter."""

from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from nncheck.source import tree

_Given = TypeVar("_Given")
_NAMED = ("ordinary", "keyword")


class Mapped(NamedTuple, Generic[_Given]):
    """A parameter that is not in `given` takes its default. The others go to `*` and `**`."""

    given: dict[tree.Parameter, _Given]
    other_positional: list[_Given]
    other_named: dict[str, _Given]


def map_arguments(
    parameters: Sequence[tree.Parameter], positional: Sequence[_Given], named: Mapping[str, _Given]
) -> Mapped[_Given]:
    places = [item for item in parameters if item.kind in ("positional", "ordinary")]
    given, others = dict(zip(places, positional, strict=False)), dict(named)
    for parameter in parameters if others else ():
        if parameter.name in others and parameter.kind in _NAMED and parameter not in given:
            given[parameter] = others.pop(parameter.name)
    return Mapped(given, list(positional[len(places) :]), others)
