"""Keep a container's element type from breaking a variable that also holds something else.

mypy types `layer` by the first `for layer in ...`, and rejects a second loop over other modules.
Such code passes while every element is a plain Module, so there the elements stay one.
"""

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.types import AnyType, Type

from nncheck.mypy import sequential
from nncheck.mypy.contents import is_refined, plain
from nncheck.mypy.lookahead import MOST_ASSIGNMENTS, Lookahead
from nncheck.mypy.modules import alternatives, checker_of, class_named, framework_of, instance_of
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.sites import Action


def feeds_mixed_variable(ahead: Lookahead, container: nodes.Context) -> bool:
    index = ahead.index
    variable = index.taker(container)
    if not variable or variable in index.settling:
        return False
    # `layers = list(container)`, and later `layers.append(...)`
    if any(
        site.action in (Action.APPEND, Action.EXTEND, Action.INSERT)
        for site in index.changes(variable)
    ):
        return True
    bindings = index.bindings(variable)
    if not 1 < len(bindings) <= MOST_ASSIGNMENTS:
        return len(bindings) > 1
    with index.settle(variable):
        types = alternatives(ahead.type_of(site.value) for site in bindings)
    return len({each for each in types if not isinstance(each, AnyType)}) > 1


def taken(indexes: FileIndexes, ctx: MethodContext) -> Type:
    """The result of indexing a container, or of starting a loop over it."""
    checker, container = checker_of(ctx.api), instance_of(ctx.type)
    result = sequential.item(ctx) if ctx.args else ctx.default_return_type
    if (
        not container
        or not is_refined(container)
        or not (framework := framework_of(container.type))
    ):
        return result
    source = (
        ctx.context.base if ctx.args and isinstance(ctx.context, nodes.IndexExpr) else ctx.context
    )
    if not feeds_mixed_variable(Lookahead(checker, indexes.of(checker.tree)), source):
        return result
    module = class_named(checker, framework.module)
    if not ctx.args:
        return checker.named_generic_type("typing.Iterator", [module])
    is_slice = isinstance(ctx.args[0][0], nodes.SliceExpr)
    return plain(container) if is_slice else module
