"""Replay the recordings on the edits, and hide from TorchScript as few of them as will do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from nncheck.commands.annotate.changes import OLD_RESULT, Change, File, Part, Wanted
from nncheck.commands.annotate.harm import Harm, harms
from nncheck.commands.annotate.standbys import Recording, replay
from nncheck.commands.annotate.writer import Writer
from nncheck.findings.text import counted
from nncheck.runtime.drafts import RESULT, Annotation, Key, Replay, key_of
from nncheck.runtime.journal import Place
from nncheck.source import tree
from nncheck.types import TENSOR, alternatives

_Outcome: TypeAlias = dict[Recording, Replay]


class Trials:
    """`changes` are those that TorchScript may read. No replay is made twice."""

    def __init__(
        self,
        changes: Mapping[Change, File],
        recordings: Sequence[Recording],
        say: Callable[[str], None],
    ) -> None:
        self._changes = dict(changes)
        self._say = say
        self._touching = {
            recording: its
            for recording in recordings
            if (its := [c for c in changes if recording.lineage & changes[c].classes_of(c)])
        }
        self._replays: dict[tuple[Recording, frozenset[Annotation]], Replay] = {}
        self._writers: dict[tuple[File, frozenset[Part]], Writer] = {}
        self._before = self._outcome({part for change in changes for part in _parts(change)})

    def why_untried(self, change: Change, is_held: Callable[[Key], bool]) -> str | None:
        """None if a replay reached a verdict on each class that uses it and `is_held`."""
        classes = self._changes[change].classes_of(change)
        near = [each for each, its in self._touching.items() if change in its]
        judged = {
            key
            for recording in near
            for key in {key_of(fact.module.place) for fact in self._before[recording].facts}
            if recording.classes.get(key, frozenset()) & classes
        }
        if judged and not any(map(is_held, change.classes - judged)):
            return None
        skips = (skip for recording in near for skip in self._before[recording].skips)
        return min(skips, default="no call of its module was recorded")

    def settle(self) -> dict[Part, str]:
        """The annotations to hide, each with the reason."""
        hidden: dict[Part, str] = {}
        while suspects := self._suspects(hidden):
            hidden |= suspects
        count = None
        while count != len(hidden):  # an annotation may work only once another is visible
            count = len(hidden)
            for is_cure in (True, False):
                self._restore([part for part in hidden if _is_cure(part) is is_cure], hidden)
        return hidden

    def _suspects(self, hidden: Mapping[Part, str]) -> dict[Part, str]:
        """For each recording that got worse, the visible annotations most likely to be at fault."""
        found: dict[Part, str] = {}
        for recording, after in self._outcome(set(hidden)).items():
            before = self._before[recording]
            ranked = [
                (self._rank(part, harm, recording, after.faults - before.faults), part, harm)
                for harm in harms(before, after)
                for change in self._touching[recording]
                for part in _parts(change)
                if part not in hidden and self._could_cause(part, harm, recording)
            ]
            best = min((rank for rank, _, _ in ranked), default=None)
            found |= {part: harm.reason for rank, part, harm in ranked if rank == best}
        return found

    def _could_cause(self, part: Part, harm: Harm, recording: Recording) -> bool:
        """A parameter's true type may change the result's, and must not be hidden for that."""
        is_own_result = part.name == RESULT and self._is_used_by(part, harm, recording)
        return is_own_result or not harm.only_a_result

    def _is_used_by(self, part: Part, harm: Harm, recording: Recording) -> bool:
        lineage = recording.classes.get(key_of(harm.module.place), frozenset())
        return bool(lineage & self._changes[part.change].classes_of(part.change))

    def _rank(
        self, part: Part, harm: Harm, recording: Recording, faults: frozenset[Place]
    ) -> tuple[bool, ...]:
        """The lowest is hidden first."""
        definition, file = part.change.definition, self._changes[part.change]
        wanted = part.change.names.get(part.name)
        return (
            # TorchScript takes a bare parameter for just that.
            isinstance(definition.node, tree.FunctionDef) and wanted == Wanted(TENSOR),
            not any(
                place.path == str(file.outline.file.path)
                and definition.first_line <= place.line <= definition.last_line
                for place in faults
            ),
            not self._is_used_by(part, harm, recording),
            part.name != RESULT,
        )

    def _restore(self, parts: list[Part], hidden: dict[Part, str]) -> None:
        """Show again those of some hidden annotations that do no harm, halving them to find out."""
        if not parts:
            return
        now, after = self._outcome(set(hidden)), self._outcome(hidden.keys() - parts)
        harm = next(self._harms_of(parts, now, after), None)
        if harm is None:
            for part in parts:
                del hidden[part]
        elif len(parts) == 1:
            hidden[parts[0]] = harm.reason
        else:
            self._restore(parts[: len(parts) // 2], hidden)
            self._restore(parts[len(parts) // 2 :], hidden)

    def _harms_of(self, parts: list[Part], now: _Outcome, after: _Outcome) -> Iterator[Harm]:
        for recording, replayed in after.items():
            for harm in harms(now[recording], replayed):
                if any(self._could_cause(part, harm, recording) for part in parts):
                    yield harm

    def _outcome(self, hidden: set[Part]) -> _Outcome:
        writers = {file: self._writer(file, hidden) for file in set(self._changes.values())}
        keys = {
            recording: frozenset(
                annotation
                for change in changes
                if (written := writers[self._changes[change]].written.get(change))
                for annotation in written.annotations
            )
            for recording, changes in self._touching.items()
        }
        if due := [each for each in keys if (each, keys[each]) not in self._replays]:
            changes = {change for each in due if keys[each] for change in self._touching[each]}
            edited = {self._changes[change] for change in changes}
            drafts = tuple(writers[file].draft(changes) for file in edited)
            code = "the edits" if drafts else "the code as it is"
            self._say(f"nncheck: replaying {counted(len(due), 'module')} on {code}")
            for recording, replayed in replay(due, drafts).items():
                self._replays[recording, keys[recording]] = replayed
        return {recording: self._replays[recording, key] for recording, key in keys.items()}

    def _writer(self, file: File, hidden: set[Part]) -> Writer:
        its = frozenset(part for part in hidden if self._changes[part.change] is file)
        if (file, its) not in self._writers:
            self._writers[file, its] = Writer(file, its)
        return self._writers[file, its]

    def leave_out(self, change: Change) -> None:
        self._changes[change].changes.remove(change)
        self._writers.clear()
        for changes in self._touching.values():
            changes[:] = [each for each in changes if each is not change]


def _parts(change: Change) -> Iterator[Part]:
    yield from (Part(change, name) for name in change.names)
    if change.result:
        yield Part(change, RESULT)
        if getattr(change.definition.node, "returns", None):
            yield Part(change, OLD_RESULT)


def _is_cure(part: Part) -> bool:
    """Whether a scripted call needs it: TorchScript takes a bare parameter for a tensor."""
    wanted = part.change.names.get(part.name)
    return wanted is not None and TENSOR not in alternatives(wanted.type)
