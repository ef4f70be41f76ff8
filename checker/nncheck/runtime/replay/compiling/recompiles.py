"""Find what makes torch compile a module again and again, by calling it again and again."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from torch.nn import Module

from nncheck.runtime.files import NoSource, source_file
from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.privacy import shown_name
from nncheck.runtime.replay.blame import entry_place, writer_of
from nncheck.runtime.replay.compiling.breaks import own_lines
from nncheck.runtime.replay.compiling.listening import Heard, listening
from nncheck.runtime.replay.compiling.variations import Variation, by_form, variations
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.scope import Scope, absolute
from nncheck.runtime.writes import first_write

_TORCH_S_LIMIT = 8
_FEWEST = 4  # where the module itself refuses to go on
_CONDITION = re.compile(
    r"- [\d/]+(?:_\d+)?: (?P<test>[^#\n]*)(?:#.*# (?P<file>\S+):(?P<line>\d+) in )?"
)
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_VALUE = re.compile(r"(?<![\w.])(?!not |tensor )(?P<name>[^\W\d](?:[\w.]|\[[^\]]+\])*+)(?!\()")
_COUNTER_REMEDY = "Keep it in a tensor, such as a buffer, or change it outside `forward`."
_LIST_REMEDY = "Return the new item and collect it outside `forward`, or write into a buffer."
_SIZE_REMEDY = (
    "Replace the Python loop, or the use of this number, with tensor operations; or pad the input "
    "to a few fixed sizes."
)


@dataclass
class Repeater:
    """`run` makes a call on the compiled module, which has already had each of `calls`."""

    job: Job
    scope: Scope
    calls: Sequence[Callable[[], Call]]
    """Each gives a new copy of its call."""
    eager: Module
    run: Callable[[Call], object]
    is_static: bool
    """Whether the program asks for `dynamic=False`."""

    def faults(self) -> list[Fault]:
        calls = [copy() for copy in self.calls]
        copiers = dict(zip(map(id, calls), self.calls, strict=True))
        for alike in by_form(calls):
            again = (copiers[id(alike[-1])]() for _ in range(_TORCH_S_LIMIT))
            if heard := self._unsettled(again):
                return [self._of_state(heard)]  # every other call would compile again too
        return list(filter(None, map(self._of_variation, variations(calls, self.eager))))

    def _unsettled(self, calls: Iterable[Call]) -> Heard | None:
        """What was heard, if each of the calls was compiled anew."""
        made = 0
        with listening() as heard:
            for call in islice(calls, _TORCH_S_LIMIT):
                before = len(heard.recompilations)
                try:
                    self.run(call)
                except Exception:  # a cache may be full by now
                    break
                if len(heard.recompilations) == before:
                    return None
                made += 1
        return heard if made >= _FEWEST else None

    def _of_variation(self, variation: Variation) -> Fault | None:
        tried: list[int] = []

        def valid() -> Iterator[Call]:
            for value in variation.new_values():
                try:
                    variation.call_with(value).on(self.eager)
                except Exception:
                    continue
                tried.append(value)
                yield variation.call_with(value)

        if not (heard := self._unsettled(valid())):
            return None
        stacks = (heard.fixed.get(value, ()) for value in reversed(tried))
        lines = own_lines([*(place for stack in stacks for place in stack)], self.scope)
        place = next(iter(lines), None) or self._reader(heard.recompilations[-1]) or self._entry()
        message = f"torch.compile compiles this again for each new value of `{variation.name}`"
        hint = "The program passes `dynamic=False`. Leave that out." if self.is_static else None
        return Fault(place, "compile-recompile", message, hint or _SIZE_REMEDY, severity="warning")

    def _of_state(self, heard: Heard) -> Fault:
        told = heard.recompilations[-1]
        condition = _CONDITION.search(told)
        test = _as_code(condition["test"]) if condition else ""
        value = _VALUE.search(test)
        reader = self._reader(told)
        subject = f"torch.compile compiles `{self.job.subject}` again on every call"
        name, is_length = value["name"] if value else "", test.startswith("len(")
        writer = self._writer(name, reader) if name else None
        what = f"`{shown_name(name)}`" if name else "a value that it reads"
        message = f"{subject}: {'the length of ' * is_length}{what} keeps changing"
        notes = ((reader, "it is read here"),) if reader and writer and reader != writer else ()
        hint = _LIST_REMEDY if is_length else _COUNTER_REMEDY
        return Fault(writer or reader or self._entry(), "compile-recompile", message, hint, notes)

    def _reader(self, told: str) -> Place | None:
        """The user's line that made torch rely on the value."""
        latest = re.split(r"- [\d/]+(?:_\d+)?: ", told)[1:2]
        named = _FRAME.findall("".join(latest))[::-1]
        lines = own_lines([Place(absolute(path), int(line)) for path, line in named], self.scope)
        condition = _CONDITION.search(told)
        if lines or not (condition and condition["file"]):
            return next(iter(lines), None)
        # Here torch gives only the end of the path.
        paths = (path for path in self.scope.files_met() if path.endswith(condition["file"]))
        return next((Place(absolute(path), int(condition["line"])) for path in paths), None)

    def _writer(self, name: str, reader: Place | None) -> Place | None:
        attribute = re.sub(r"\[.*?\]", "", name).rpartition(".")[2]
        with suppress(NoSource):
            around = source_file(reader.path).function_at(reader.line) if reader else None
            if reader and around:
                line = first_write(around, f"self.{attribute}") or first_write(around, attribute)
                if line:
                    return Place(reader.path, line)
        holders = (type(each) for each in self.eager.modules() if attribute in vars(each))
        places = (writer_of(f"self.{attribute}", cls, self.scope) for cls in holders)
        return next(filter(None, places), None)

    def _entry(self) -> Place:
        return entry_place(self.eager, "forward", self.job, self.scope)


def _as_code(test: str) -> str:
    """`L['self']._modules['head'].count` as `self.head.count`."""
    test = re.sub(r"^(len\()?.*\.cell_contents\.?", r"\1", test)  # a closure names no variable
    test = re.sub(r"\b[LG]\['(\w+)'\]", r"\1", test)
    test = re.sub(r"\.(?:_modules|_buffers|_parameters|__dict__)\['(\w+)'\]", r".\1", test)
    test = re.sub(r"(?<=[^\W\d])\.(\d+)(?=\.)", r"[\1]", test)
    return re.sub(r"\b(?:fn|mod|args\[0\])(?=\.)", "self", test)
