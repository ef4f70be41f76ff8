"""The syntax that the compiler refuses anywhere in a function, even in a branch that it prunes."""

import re
from collections.abc import Iterator

from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.script.model import Fault
from nncheck.facts.script_limits import UNSUPPORTED_AUGMENTED
from nncheck.source import tree

_NOT_ENTERED = (tree.FunctionDef, tree.ClassDef, tree.TypeAlias, tree.Lambda, tree.Quoted)
_ALWAYS = {
    tree.Try: "`try`",
    tree.Match: "`match`",
    tree.Import: "an import inside a function",
    tree.FunctionDef: "an inner function",
    tree.ClassDef: "an inner class",
    tree.TypeAlias: "`type`",
    tree.Lambda: "`lambda`",
    tree.Set: "a set",
    tree.NamedExpr: "`:=`",
}
_TYPE_COMMENT = re.compile(r"#[ \t]*type[ \t]*:[^\r\n]*")
_HARMLESS_COMMENT = re.compile(r"# type: ignore(\[[a-zA-Z-]+\])?")


def syntax_faults(function: Function) -> Iterator[Fault]:
    def fault(node: tree.Node, what: str) -> Fault:
        return Fault("syntax", Site(function, node), f"TorchScript does not support {what}")

    for parameter in function.node.parameters:
        site = Site(function, parameter)
        if parameter.kind in ("*", "**"):
            name = f"{parameter.kind}{parameter.name}"
            yield Fault(
                "variadic",
                site,
                f"`{function.name}` takes `{name}`, which TorchScript does not support",
            )
        elif parameter.kind == "keyword" and parameter.default is not None:
            what = f"a default for the keyword-only parameter `{parameter.name}`"
            yield Fault("variadic", site, f"TorchScript does not support {what}")
        elif parameter.kind == "positional":
            yield fault(parameter, f"the positional-only parameter `{parameter.name}`")
    if function.node.is_async:
        yield fault(function.node, "`async def`")
    end = function.node.end
    for node in tree.walk(*function.body, skip=_NOT_ENTERED):
        end = max(end, node.end)
        if type(node) is not tree.Name and (refused := _unsupported(node, function)):
            yield fault(node, refused)
    yield from _comment_faults(function, end)


def is_overridden(function: Function) -> bool:
    """Whether a type comment beside its annotations replaces them. That one is not in the tree."""
    node, text = function.node, function.module.file.text
    comments = _TYPE_COMMENT.finditer(text, node.closing, node.body[:2][-1].start)
    return node.type_comment is None and any("->" in comment[0] for comment in comments)


def _unsupported(node: tree.Node, function: Function) -> str | None:
    match node:
        case tree.Attribute() | tree.Call() | tree.Constant() | tree.Assign():
            return None
        case tree.Keyword(name=None):
            return "`**` in a call"
        case tree.Dict() if None in node.keys:
            return "`**` in a dict"
        case tree.UnaryOp(op="+"):
            return "a unary `+`"
        case tree.FString() if node.formatted:
            return "a format or a conversion in an f-string"
        case tree.Special(kind="bytes" | "template"):
            return f"a {node.kind} literal"
        case tree.Suspend():
            return f"`{node.kind}`"
        case tree.Comprehension(kind="set"):
            return "a set"
        case tree.Comprehension(clauses=[first, *more]) if more or first.conditions:
            return "a comprehension with " + ("more than one `for`" if more else "an `if`")
        case tree.For() | tree.While() if node.orelse:
            return "`else` after a loop"
        case tree.AugAssign() if node.op in UNSUPPORTED_AUGMENTED:
            return f"`{node.op}=`"
        case tree.AnnAssign(value=None):
            return "an annotation without a value"
        case tree.AnnAssign(target=tree.Attribute()) if function.name != "__init__":
            return "annotating an attribute outside `__init__`"
        case tree.Raise(exception=None):
            return "a bare `raise`"
        case tree.Simple(keyword="global" | "nonlocal"):
            return f"`{node.keyword}`"
    return _ALWAYS.get(type(node))


def _comment_faults(function: Function, end: int) -> Iterator[Fault]:
    """The compiler takes any `# type:` in a function for its signature."""
    signature, file = function.node.type_comment, function.module.file
    if signature is not None:
        if not signature.fits:
            message = f"the type comment of `{function.name}` does not fit its parameters"
            yield Fault("annotation", Site(function, signature), message)
        return
    line = file.position(end)[0]
    stop = file.line_starts[line] if line < len(file.line_starts) else len(file.text)
    for comment in _TYPE_COMMENT.finditer(file.text, function.node.start, stop):
        if not _HARMLESS_COMMENT.fullmatch(comment[0]) and "->" not in comment[0]:
            site = Site(function, tree.Node(*comment.span()))
            yield Fault("syntax", site, f"TorchScript takes `{comment[0]}` for a signature")
