"""Survey a project's source, propose edits, judge them against TorchScript, and write them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function
from nncheck.commands import discovery
from nncheck.commands.annotate.axes.library import require_jaxtyping
from nncheck.commands.annotate.axes.step import add_axes
from nncheck.commands.annotate.changes import Change, File, Part
from nncheck.commands.annotate.delivery import deliver, finish, read_files, say
from nncheck.commands.annotate.scripted import Scripted, scripted_in_source
from nncheck.commands.annotate.static.proposals import Proposer
from nncheck.commands.annotate.static.script import Judge
from nncheck.commands.check import open_workspace
from nncheck.commands.folders import Search
from nncheck.commands.importers import relatives
from nncheck.commands.output import show_progress
from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import shown_path
from nncheck.findings.text import counted
from nncheck.runtime.drafts import RESULT
from nncheck.source import tree
from nncheck.source.workers import with_room


def annotate_static(paths: Sequence[Path], settings: Settings, *, diff: bool, shapes: bool) -> int:
    """Returns the exit code."""
    problems: list[str] = []
    paths = [path.resolve() for path in paths or [Path()]]
    sources = open_workspace(settings, is_read_only=diff).sources
    search = Search(settings, problems)
    targets = [f for f in discovery.find_files(paths, search, sources) if f.suffix != ".pyi"]
    if not (targets or problems):
        raise UsageError(f"no Python files under {', '.join(map(shown_path, paths))}")
    if shapes and (note := require_jaxtyping(settings, targets)):
        say(note)
    others = set(discovery.find_files([settings.root], Search(settings, []))) - set(targets)
    users = relatives(targets, others, sources)
    show_progress(f"Reading {counted(len(targets) + len(users), 'file')}")
    sources.prepare([*targets, *users])
    project = Project(sources, *discovery.import_folders(settings.root, [*targets, *users]))

    def work() -> tuple[list[File], dict[Part, str], list[str]]:
        files, around = (
            read_files(project, targets, settings, problems),
            read_files(project, users, settings, []),
        )
        survey = Survey([file.module for file in files], [file.module for file in around])
        survey.work(lambda number: show_progress(f"Inferring types, round {number}"))
        scopes, lacking = dict[Change, Class | Function](), list[str]()
        for file in files:
            its_scopes, its_lacking = Proposer(survey, file).propose()
            scopes |= its_scopes
            lacking += its_lacking
        scripted = (
            Scripted(True) if settings.script else scripted_in_source(project, [*targets, *users])
        )
        for file in files:
            for change in file.changes:
                change.may_split = scripted.reads(file, change)
        judge = Judge(survey)
        hidden = judge.hurting(scopes)
        if "script" in settings.given and not settings.script:
            owners = {change: file for file in files for change in file.changes}
            sure = replace(scripted, blind_spots=[])
            hidden = {
                p: why for p, why in hidden.items() if sure.may_compile(owners[p.change], p.change)
            }
        if shapes:
            read = {function.node for function in judge.read}
            for note in add_axes(files, settings, scripted, compilable=read, hidden=hidden):
                say(note)
        return files, hidden, lacking

    files, hidden, lacking = with_room(work)
    show_progress("")
    made = [changes for file in files if (changes := deliver(file, hidden, diff, problems))]
    if "script" not in settings.given and any(not part.change.may_split for part in hidden):
        say("If nobody passes this code to torch.jit.script, --no-script writes those types too.")
    closing = _closing(made, hidden, lacking, diff)
    return finish(problems, closing, shows_edits=diff and bool(made))


def _closing(
    made: list[list[Change]], hidden: Mapping[Part, str], lacking: list[str], diff: bool
) -> str:
    written, left = Counter[str](), Counter(map(_kind, lacking))
    for change in (change for changes in made for change in changes):
        node = change.definition.node
        for name in (*change.names, *[RESULT] * bool(change.result)):
            if change.may_split or (change, name) not in hidden:
                kind = _kind(name) if isinstance(node, tree.FunctionDef) else "buffer"
                written[kind] += 1
                left[kind] -= _was_lacking(node, name)
    results, parameters, buffers = (
        counted(written[k], k) for k in ("result", "parameter", "buffer")
    )
    return (
        f"{'Would annotate' if diff else 'Annotated'} {results}, {parameters} and {buffers} "
        f"in {counted(len(made), 'file')}. Left {counted(left['result'], 'result')} and "
        f"{counted(left['parameter'], 'parameter')} without a type."
    )


def _kind(name: str) -> str:
    return "result" if name == RESULT else "parameter"


def _was_lacking(node: tree.Node, name: str) -> bool:
    """An annotation that only gains axes was not."""
    if not isinstance(node, tree.FunctionDef):
        return False
    old = {each.name: each.annotation for each in node.parameters} | {RESULT: node.returns}
    return old[name] is None
