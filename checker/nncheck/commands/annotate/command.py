"""Observe, propose, try the edits on a second run, and write those that do no harm."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from nncheck.analysis.project import Project
from nncheck.analysis.scopes import Module
from nncheck.commands.annotate.harm import Harm, harms
from nncheck.commands.annotate.proposals import Change, Form, Proposer
from nncheck.commands.annotate.writer import Writer
from nncheck.commands.observation import planned
from nncheck.commands.output import print_diff
from nncheck.commands.run import observe
from nncheck.commands.settings import Settings, UsageError
from nncheck.commands.verdict import Verdict
from nncheck.findings import shown_path
from nncheck.findings.text import counted, located, printable
from nncheck.runtime.journal import Fact, Place, SeenAttribute, SeenCall
from nncheck.source import editing, tree
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError
from nncheck.source.locate import Definition, Outline
from nncheck.source.store import Sources
from nncheck.types import alternatives

MOST_TRIALS = 8


@dataclass(slots=True)
class _File:
    outline: Outline
    module: Module
    changes: list[Change]
    text: str = ""

    @property
    def is_changed(self) -> bool:
        return self.text != self.outline.file.text


def annotate(program: list[str], settings: Settings, *, diff: bool) -> int:
    """Returns the exit code: 1 if `diff` shows edits, 2 if something could not be done."""
    settings = replace(settings, select=(), ignore=(), baseline=None)
    before = _run(program, settings, [], stdout=sys.stderr if diff else None)
    if before.report.errors:
        raise UsageError(f"nothing was annotated: {before.report.errors[0]}")
    problems: list[str] = []
    files = list(_proposals(before, problems))
    _settle(files, before, program, settings)

    for finding in before.report.findings:
        if finding.code == "annotation-unresolved":
            place = located(finding.span.path, finding.span.line)
            _say(f"{place}: not corrected: {printable(finding.message)}")
    for file in files:
        for change in file.changes:
            if change.reason:
                fate = "not kept" if change.form is Form.DROPPED else "hidden from TorchScript"
                _remark(file.outline, change.definition, f"{fate}: {change.reason}")
    done = []
    for file in (each for each in files if each.is_changed):
        try:
            (print_diff if diff else editing.write)(file.outline.file, file.text)
            done.append(file)
        except SourceError as error:
            problems.append(f"cannot write {shown_path(file.outline.file.path)}: {error}")
    for problem in problems:
        _say(f"error: {printable(problem)}")
    kept = sum(change.form is not Form.DROPPED for file in done for change in file.changes)
    verb = "Would annotate" if diff else "Annotated"
    _say(f"{verb} {counted(kept, 'definition')} in {counted(len(done), 'file')}.")
    return 2 if problems else int(diff and bool(done))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _remark(outline: Outline, definition: Definition, text: str) -> None:
    place = located(shown_path(outline.file.path), outline.line_of(definition.node))
    _say(f"{place}: {printable(f'`{definition.symbol}`: {text}')}")


def _run(program: list[str], settings: Settings, files: list[_File], **streams: object) -> Verdict:
    """Observe the program, with the drafts of these files in place of the real ones."""
    with planned(settings, records_calls=True) as plan:
        drafts = {}
        for number, file in enumerate(files):
            draft = Path(plan.journal, f"draft-{number}")
            try:
                draft.write_bytes(file.text.encode(file.outline.file.encoding))
            except OSError as error:
                raise UsageError(f"nothing was annotated: cannot write {draft}: {error}") from error
            drafts[str(file.outline.file.path.resolve())] = str(draft)
        targets = {*plan.targets, *["script"] * (find_spec("torch") is not None)}
        # A program that uses only nnref has nothing to replay, and nothing to break.
        plan = replace(plan, targets=tuple(sorted(targets)), drafts=drafts, must_check=False)
        outcome = observe(program, plan, settings, **streams)
    if outcome.interrupted:
        raise KeyboardInterrupt
    return outcome


def _proposals(before: Verdict, problems: list[str]) -> Iterator[_File]:
    calls: dict[str, dict[Place, list[SeenCall]]] = {}
    buffers: dict[str, dict[Place, list[SeenAttribute]]] = {}
    reported = {*before.report.findings, *before.implied}  # a silenced annotation is meant
    false = {
        fault.place
        for fault, finding in before.located.items()
        if finding in reported
        and fault.code.startswith("annotation")
        and fault.code != "annotation-unresolved"
    }
    compiled = set()
    for record in before.records:
        match record:
            case SeenCall(function=place):
                calls.setdefault(place.path, {}).setdefault(place, []).append(record)
            case SeenAttribute(owner=place):
                buffers.setdefault(place.path, {}).setdefault(place, []).append(record)
            case Fact(module=module, aspect="schema"):
                compiled.add(module.place)
    for path in sorted(calls.keys() | buffers.keys()):
        if "site-packages" in Path(path).parts:
            continue
        try:
            outline = Outline(Path(path))
        except SourceError as error:
            problems.append(f"cannot annotate {shown_path(path)}: {error}")
            continue
        file = outline.file
        project = Project(Sources(Cache(None), {file.path: file}), ())
        names = Module(project, file.path, file.path.stem, outline.body, None)
        proposer = Proposer(outline, names, false)
        changes = list(proposer.changes(calls.get(path, {}), buffers.get(path, {})))
        for definition, text in proposer.remarks:
            _remark(outline, definition, text)
        for change in changes:
            change.form = _first_form(change, names, bool(compiled & change.classes))
        yield _File(outline, names, changes)


def _first_form(change: Change, module: Module, compiled: bool) -> Form:
    """Hide from the start what is known to hurt, also where this run does not script it."""
    if isinstance(change.definition.node, tree.ClassDef):
        new = not any(wanted.extends for wanted in change.names.values())
        return Form.HIDDEN if module.postpones_annotations and new else Form.PLAIN
    result = change.result
    is_union = result is not None and (result.extends or len(alternatives(result.type)) > 1)
    generic = change.switch is not None and change.switch.constructor is not None
    return Form.RESULT_HIDDEN if generic or (is_union and compiled) else Form.PLAIN


def _settle(files: list[_File], before: Verdict, program: list[str], settings: Settings) -> None:
    """Hide or drop changes until a run on the edited files is no worse than the first."""
    for trial in range(MOST_TRIALS):
        for file in files:
            try:
                file.text = Writer(file.outline, file.module, file.changes).text()
            except SourceError as error:
                file.text = file.outline.file.text
                for change in file.changes:
                    change.form, change.reason = Form.DROPPED, f"it cannot be written: {error}"
        drafted = [file for file in files if file.is_changed]
        if not drafted:
            return
        _say(f"nncheck: running the program on the edits (trial {trial + 1})")
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        after = _run(program, settings, drafted, **silent)
        found = harms(before, after, [str(file.outline.file.path.resolve()) for file in drafted])
        if not found:
            return
        for change, harm in _suspects(found, drafted).items():
            change.form, change.reason = _next_form(change, harm), harm.reason
    raise UsageError(f"nothing was annotated: after {MOST_TRIALS} trials, {found[0].reason}")


def _suspects(found: list[Harm], files: list[_File]) -> dict[Change, Harm]:
    """The changes nearest to each harm. Only if none is near one are all of them suspected."""
    live = [
        (shown_path(file.outline.file.path), change)
        for file in files
        for change in file.changes
        if change.form is not Form.DROPPED
    ]

    def could_cause(change: Change, harm: Harm) -> bool:
        read = change.form < Form.HIDDEN and change.definition.node.name != "__init__"
        return read or not harm.scripting

    def in_definition(path: str, change: Change, harm: Harm) -> bool:
        symbol = change.definition.symbol
        names = (symbol, *(f"{symbol}.{name}" for name in change.names), None)
        return path == harm.path and harm.symbol in names

    def in_module(_: str, change: Change, harm: Harm) -> bool:
        return harm.module is not None and harm.module.place in change.classes

    for is_near in (in_definition, in_module, lambda *_: True):
        near = {
            change: harm
            for harm in reversed(found)
            for path, change in live
            if could_cause(change, harm) and is_near(path, change, harm)
        }
        if near:
            return near
    return {change: replace(found[0], scripting=False) for _, change in live}


def _next_form(change: Change, harm: Harm) -> Form:
    if not harm.scripting:
        return Form.DROPPED
    blames_result = "return" in harm.reason.lower() or not change.names
    first = change.form is Form.PLAIN and change.result is not None and blames_result
    return Form.RESULT_HIDDEN if first else Form.HIDDEN
