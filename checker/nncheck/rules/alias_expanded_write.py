"""alias-expanded-write: a tensor is written, of which several elements are one in memory."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import Ref, Write
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.names.scopes import Site
from nncheck.facts import aliasing
from nncheck.rules.alias_base import Hazard, quoted
from nncheck.source import tree

_HINT = "Make a new tensor instead of writing in place, or clone the expanded one first."


def find(run: Run) -> Iterator[Hazard]:
    for write, target, _, _ in run.writes:
        if (site := _expansion(target)) and _may_repeat(site.node) and not _is_allowed(write):
            message = f"this writes the result of {quoted(site)}, whose elements share memory"
            yield Hazard("alias-expanded-write", write, target, message, _HINT, is_sure=False)


def _expansion(target: Ref) -> Site | None:
    if last := target.last("expanded", "cast"):
        return last.site if last.how == "expanded" else None
    if target.place.definition is None:
        return None
    scope, node = target.place.definition
    match next((s for s in reversed(scope.statements) if s.start <= node.start < s.end), node):
        case tree.Assign(value=made) | tree.ExprStmt(value=tree.Call(args=[_, made])):
            if isinstance(made, tree.Call) and isinstance(made.func, tree.Attribute):
                behaviour = aliasing.method(made.func.attr)
                return Site(scope, made) if behaviour and behaviour.sharing == "expanded" else None
    return None


def _may_repeat(call: tree.Node) -> bool:
    """Sizes of 1 and -1 only add dimensions."""
    assert isinstance(call, tree.Call)
    leaves = tree.walk(*call.args, *(keyword.value for keyword in call.keywords))
    return any(
        isinstance(leaf, tree.Name) or (isinstance(leaf, tree.Constant) and leaf.value != 1)
        for leaf in leaves
    )


def _is_allowed(write: Write) -> bool:
    match write.trail[-1].site.node:
        case tree.Call(func=tree.Attribute(attr=name)):
            return name in aliasing.ALLOW_OVERLAP
    return False
