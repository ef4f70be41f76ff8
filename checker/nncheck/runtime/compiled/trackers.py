"""What Dynamo knows of the values that it traces, as values that a `Reader` can read.

Nothing here may make Dynamo look at a value: it would then guard on it, and compile more often.
"""

from collections.abc import Collection, Iterator
from functools import partial
from types import FunctionType
from typing import Any

from nncheck.runtime.fingerprint import DEEPEST, UNKNOWN, StandIn

_SEQUENCES: dict[str, type] = {"ListVariable": list, "TupleVariable": tuple}
# These model NumPy's values and Python's numbers as tensors, and do not keep their classes.
_FALSE_TENSORS = {"NumpyNdarrayVariable", "UnspecializedPythonVariable", "FakeItemVariable"}
_OBJECTS = {"UserDefinedObjectVariable", "NNModuleVariable", "NamedTupleVariable"}
_TRUE_TO_CLASS = {"SymNodeVariable", "BaseListVariable", "ConstDictVariable", "SetVariable"}


class Trackers:
    """Its methods take Any: Dynamo's trackers are private, and differ between releases."""

    def __init__(self, side_effects: Any) -> None:
        self._stores = side_effects.store_attr_mutations
        self._values: dict[int, object] = {}
        self._depth = 0

    def value(self, tracker: Any) -> object:
        """The real value where there is one, and else a stand-in."""
        if not tracker.is_realized():
            return tracker.peek_value()
        tracker = tracker.unwrap()
        if id(tracker) not in self._values:
            self._values[id(tracker)] = UNKNOWN  # for a container that holds itself
            if self._depth < DEEPEST:
                self._depth += 1
                self._values[id(tracker)] = self._convert(tracker)
                self._depth -= 1
        return self._values[id(tracker)]

    def _convert(self, tracker: Any) -> object:
        own = type(tracker).__name__
        kinds = {base.__name__ for base in type(tracker).__mro__}
        if own in _SEQUENCES:
            return _SEQUENCES[own](map(self.value, tracker.items))
        if own == "ConstDictVariable" and tracker.python_type() is dict:
            return self._items(tracker)
        if kinds & _FALSE_TENSORS:
            return UNKNOWN
        if "TensorVariable" in kinds:
            return _tensor(tracker)
        if kinds & _OBJECTS:
            return self._object(tracker)
        if kinds & _TRUE_TO_CLASS:
            return StandIn(tracker.python_type(), self._contents(tracker))
        if "BaseUserFunctionVariable" in kinds:
            return StandIn(FunctionType)
        return tracker.as_python_constant() if tracker.is_python_constant() else UNKNOWN

    def _object(self, tracker: Any) -> object:
        cls = tracker.python_type()
        real = getattr(tracker, "value", None) if tracker.source else None
        inner = next(filter(None, map(vars(tracker).get, ("_base_vt", "_dict_vt"))), tracker)
        contents = self._contents(inner)
        if real is not None and contents is None and tracker not in self._stores:
            return real
        stored = dict(self._stores.get(tracker, ()))
        fields = dict(zip(getattr(cls, "_fields", ()), contents or (), strict=False))
        return StandIn(cls, contents, real=real, stored=partial(self._stored, stored, fields))

    def _stored(self, stored: dict[str, Any], fields: dict[str, object], name: str) -> list[object]:
        if name in stored:
            return [self.value(stored[name])]
        return [fields[name]] if name in fields else []

    def _contents(self, tracker: Any) -> Collection[object] | None:
        cls = tracker.python_type()
        items = vars(tracker).get("items")
        if isinstance(items, dict) and issubclass(cls, dict):
            return self._items(tracker)
        if isinstance(items, list) and issubclass(cls, tuple | list):
            return tuple(map(self.value, items))
        return None

    def _items(self, tracker: Any) -> dict[object, object]:
        return {self.value(key.vt): self.value(item) for key, item in tracker.items.items()}


def _tensor(tracker: Any) -> StandIn:
    fake = _fake(tracker)
    if fake is None or fake.is_nested:
        return StandIn(tracker.python_type())
    # A symbolic size has the size of the call that is being compiled as its hint.
    shape = tuple(size if type(size) is int else size.node.hint for size in fake.shape)
    array = None if None in shape else (fake.dtype, tuple(map(int, shape)))
    return StandIn(tracker.python_type(), array=array)


def _fake(tracker: Any) -> Any:
    return tracker.proxy.node.meta.get("example_value")


class Versions:
    """Tells which tensors among a call's arguments have been written since this was made."""

    def __init__(self, arguments: Any) -> None:
        self._arguments = list(arguments.items)
        self._before = {identity: version for _, identity, version in self._now()}

    def changes(self) -> list[tuple[int, int, int]]:
        # A tensor that Dynamo has looked at only since then started at 0.
        return [each for each in self._now() if each[2] != self._before.get(each[1], 0)]

    def _now(self) -> Iterator[tuple[int, int, int]]:
        for index, argument in enumerate(self._arguments):
            for fake in _fakes_in(argument, depth=2):
                if not fake.is_inference():
                    yield index, id(fake), fake._version


def written_inputs(output: Any) -> set[int]:
    """The identities of the real tensors that the graph so far writes to."""
    fakes = ((each.fake_tensor, each) for each in output.graphargs if each.fake_tensor is not None)
    return {id(each.example) for fake, each in fakes if not fake.is_inference() and fake._version}


def _fakes_in(tracker: Any, depth: int) -> Iterator[Any]:
    if not tracker.is_realized():
        return
    tracker = tracker.unwrap()
    items = vars(tracker).get("items", ())
    if type(tracker).__name__ == "TensorVariable" and _fake(tracker) is not None:
        yield _fake(tracker)
    for item in (items.values() if isinstance(items, dict) else items) if depth else ():
        yield from _fakes_in(item, depth - 1)
