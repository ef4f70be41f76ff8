"""Read the files to annotate. Then say what was left out of them, and write or show the rest."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from nncheck.analysis.names.project import Project
from nncheck.commands.annotate.changes import Change, File, Part
from nncheck.commands.annotate.writer import Writer
from nncheck.commands.output import print_diff
from nncheck.commands.settings import Settings
from nncheck.findings import shown_path
from nncheck.findings.text import place_of, printable
from nncheck.runtime.drafts import RESULT
from nncheck.source import editing, tree
from nncheck.source.file import SourceError
from nncheck.source.locate import Outline
from nncheck.source.workers import with_room
from nncheck.spelling.conventions import line_length


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def read_files(
    project: Project, paths: Iterable[Path], settings: Settings, problems: list[str]
) -> list[File]:
    files = []
    for path in paths:
        try:
            module = project.module(path)
        except SourceError as error:
            problems.append(f"cannot annotate {shown_path(path)}: {error}")
        else:
            width = line_length(settings.root, module.file)
            files.append(File(Outline(module.file, module.body), module, width))
    return files


def deliver(
    file: File, hidden: Mapping[Part, str], diff: bool, problems: list[str]
) -> list[Change]:
    """Returns the changes that were made."""
    writer, source = Writer(file, hidden), file.outline.file
    remarks = [(c.definition, f"not annotated: {why}") for c, why in writer.refused.items()]
    for change in (each for each in file.changes if each not in writer.refused):
        for name in (*change.names, RESULT):
            if why := hidden.get(Part(change, name)):
                kind = "the buffer " * isinstance(change.definition.node, tree.ClassDef)
                what = "its result" if name == RESULT else f"the type of {kind}`{name}`"
                fate = "is hidden from TorchScript" if change.may_split else "was left out"
                remarks.append((change.definition, f"{what} {fate}: {why}"))
    for definition, text in sorted(file.remarks + remarks, key=lambda each: each[0].first_line):
        place = place_of(source.placed_line(file.outline.line_of(definition.node)))
        say(f"{place}: {printable(f'`{definition.symbol}`: {text}')}")
    try:
        if writer.written:
            (print_diff if diff else editing.write)(source, with_room(writer.text))
    except SourceError as error:
        problems.append(f"cannot write {shown_path(source.path)}: {error}")
        return []
    return list(writer.written)


def finish(problems: list[str], closing: str, *, shows_edits: bool) -> int:
    """Returns the exit code: 1 if a diff shows edits, 2 if something could not be done."""
    for problem in problems:
        say(f"error: {printable(problem)}")
    say(closing)
    return 2 if problems else int(shows_edits)
