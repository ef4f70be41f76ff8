"""The answers to an editor's requests about one open document."""

import re

from lsprotocol import types as lsp

from nncheck.analysis.names.project import Project as Names
from nncheck.commands.server.documents import Moves
from nncheck.commands.server.project import Pause
from nncheck.commands.server.sizes import Sizes
from nncheck.commands.server.views import View
from nncheck.findings import summary


def hover(params: lsp.HoverParams, view: View, _: Pause) -> lsp.Hover | None:
    """The sizes under the cursor, and what the code of each finding there means."""
    uri, at, document = params.text_document.uri, params.position, view.held
    if document is None or not (document.text_at(uri) and view.is_current(uri)):
        return None
    blocks, stretch = [], None
    if (sizes := _sizes(view)) and (found := sizes.hover(document.offset(uri, at))):
        text = "\n".join(found.lines)
        fence = "```" + "`" * max(map(len, re.findall("`+", text)), default=0)
        blocks.append(f"{fence}python\n{text}\n{fence}")
        stretch = document.location(document.source.span(found.start, found.end)).range
    codes = (
        mark.finding.code
        for mark in view.marks or ()
        if mark.finding and mark.at.uri == uri and mark.at.range.start <= at < mark.at.range.end
    )
    blocks += [f"**{c}**: {summary(c)} See `nncheck explain {c}`." for c in dict.fromkeys(codes)]
    content = lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(blocks))
    return lsp.Hover(content, stretch) if blocks else None


def inlay_hints(params: lsp.InlayHintParams, view: View, pause: Pause) -> list[lsp.InlayHint]:
    """While a document does not parse, the lines that are as they were keep their hints."""
    uri, held, asked = params.text_document.uri, view.held, params.range
    if held is None or not (sizes := _sizes(view)):
        return []
    now, before = view.document.text_at(uri), held.text_at(uri)
    if now is None or before is None:
        return []
    slack = abs(len(now.lines) - len(before.lines))
    start = held.offset(uri, lsp.Position(max(0, asked.start.line - slack), 0))
    end = held.offset(uri, lsp.Position(asked.end.line + slack + 1, 0))
    moves, found = Moves(held, view.document), []
    for hint in sizes.hints(start, end, pause):
        old = held.location(held.source.span(hint.offset, hint.offset)).range.start
        new = moves.position(uri, old)
        is_kept = new and now.lines[new.line] == before.lines[old.line]
        if new and is_kept and asked.start <= new <= asked.end:
            found.append(lsp.InlayHint(new, hint.label, lsp.InlayHintKind.Type))
    return sorted(found, key=lambda hint: hint.position)


def _sizes(view: View) -> Sizes | None:
    if view.project is None or not view.is_checked:
        return None
    sources, path = view.project.workspace.sources, view.document.path
    if view.sizes is None or view.sizes.body is not sources.tree(path):  # a check may unload it
        view.sizes = Sizes(Names(sources, *view.project.import_folders()), path)
    return view.sizes
