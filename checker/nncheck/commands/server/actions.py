"""Code actions: a finding's fix, a comment that silences it, and all safe fixes at once."""

from collections.abc import Iterator, Sequence

from lsprotocol import types as lsp

from nncheck.commands.fix_drafts import draft
from nncheck.commands.server.diagnostics import Mark
from nncheck.commands.server.documents import Document
from nncheck.commands.server.project import Pause, Project
from nncheck.commands.server.texts import equal_run
from nncheck.commands.server.views import View
from nncheck.findings import Finding
from nncheck.findings.selection import with_suppression
from nncheck.findings.text import printable
from nncheck.rules.outcome import Fix
from nncheck.source.file import SourceFile

QUICK_FIX = "quickfix"
FIX_ALL = ("source.fixAll.nncheck", "notebook.source.fixAll.nncheck")
"""On saving, VS Code lets only the second kind change more than one cell."""
_LONGEST_QUOTE = 50


def code_actions(params: lsp.CodeActionParams, view: View, pause: Pause) -> list[lsp.CodeAction]:
    """None while the text does not parse: an edit of an earlier version could do harm."""
    project, held, uri, only = (
        view.project,
        view.held,
        params.text_document.uri,
        params.context.only,
    )
    if project is None or held is None or not view.is_current(uri):
        return []
    actions: list[lsp.CodeAction] = []
    if _is_among(QUICK_FIX, only or [QUICK_FIX]):
        for mark in view.marks or ():
            if mark.touches(uri, params.range):
                actions += _quick_fixes(view, held, project, mark, pause)
    kind = next((each for each in FIX_ALL if _is_among(each, only or [])), None)
    if kind and held is view.document and (fixed := project.fixed(held.path, pause)):
        actions.append(lsp.CodeAction("nncheck: Fix all", kind, edit=_edit(held, fixed)))
    return actions


def _is_among(kind: str, kinds: Sequence[str]) -> bool:
    return any(not each or f"{kind}.".startswith(f"{each}.") for each in kinds)


def _quick_fixes(
    view: View, document: Document, project: Project, mark: Mark, pause: Pause
) -> Iterator[lsp.CodeAction]:
    if (finding := mark.finding) is None:
        return
    file, code = document.source, finding.code

    def action(title: str, changed: SourceFile, is_preferred: bool) -> Iterator[lsp.CodeAction]:
        if all(view.is_current(text.uri) for text, edits in document.edits_to(changed) if edits):
            edit, marks = _edit(document, changed), [mark.as_diagnostic()]
            yield lsp.CodeAction(f"nncheck: {title}", QUICK_FIX, marks, is_preferred, edit=edit)

    fix = view.fixes.get(finding)
    if fix and (drafted := draft(project.workspace.sources, document.path, [fix])).made:
        if finding not in view.safety:
            view.safety[finding] = fix.is_safe and project.has_safe_fix(file.path, finding, pause)
        is_safe = view.safety[finding]
        title = _title(file, fix, finding) + " (may change behaviour)" * (not is_safe)
        yield from action(title, drafted.file, is_safe)
    lines, number = file.lines, file.position(document.offset(mark.at.uri, mark.at.range.start))[0]
    if line := with_suppression([f"{each}\n" for each in lines], number, code):
        start, old = file.line_starts[number - 1], lines[number - 1]
        kept = equal_run(old, line)  # `lines` lack a cell's magics, which have to stay
        text = file.text[: start + kept] + line[kept:] + file.text[start + len(old) :]
        where = "in this class" if line.split()[0] == "class" else "on this line"
        yield from action(f"Ignore {code} {where}", file.holding(text), False)


def _title(file: SourceFile, fix: Fix, finding: Finding) -> str:
    start, end, new = fix.edits[0]
    old, new = file.text[start:end].strip(), new.strip()
    if len(fix.edits) > 1 or not new or max(len(old), len(new)) > _LONGEST_QUOTE:
        hint = printable(finding.hint or "")
        return f"Fix {finding.code}" + f": {hint}" * (0 < len(hint) <= _LONGEST_QUOTE)
    return printable(f"Replace `{old}` with `{new}`" if old else f"Insert `{new}`")


def _edit(document: Document, changed: SourceFile) -> lsp.WorkspaceEdit:
    """It names the version that it is for, so that the editor refuses it after a later edit."""
    return lsp.WorkspaceEdit(
        document_changes=[
            lsp.TextDocumentEdit(
                lsp.OptionalVersionedTextDocumentIdentifier(text.uri, text.version), edits
            )
            for text, edits in document.edits_to(changed)
            if edits
        ]
    )
