"""What a function's text allows for, so that only the classes which may be at fault are followed.

Nothing here decides a finding. A sign too many costs time, and one too few hides a fault.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag, auto
from functools import cache, reduce
from operator import or_

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Class, External, Function, Scope
from nncheck.facts import library, wiring
from nncheck.source import tree


class Sign(IntFlag):
    FACTORY = auto()
    DROPOUT = auto()
    LAYER = auto()
    SQUASH = auto()
    LOSS = auto()


NO_SIGN = Sign(0)
_LOSS_NAMES = frozenset(name.rpartition(".")[2] for name in wiring.LOSSES)


def signs(scope: Scope) -> Sign:
    """Those of its own code, and of the functions that it names."""
    if signs not in scope.derived:
        scope.derived[signs] = NO_SIGN  # for one that calls itself
        scope.derived[signs] = _signs(scope)
    found: Sign = scope.derived[signs]
    return found


def signs_of(scopes: Iterable[Scope]) -> Sign:
    return reduce(or_, map(signs, scopes), NO_SIGN)


def _signs(scope: Scope) -> Sign:
    contents, found = index(scope), 0
    for node in contents.outer_names:
        symbol = scope.resolve(node)
        if isinstance(symbol, External):
            sign = _sign_of(symbol.name)
            if sign and not _is_harmless(scope, symbol.name, sign):
                found |= sign
        elif isinstance(symbol, Function):
            found |= 0 if symbol.module.is_foreign else signs(symbol)
        elif isinstance(symbol, Class) and symbol.is_module and _is_called(scope, node):
            found |= Sign.LAYER
    is_squashing = any(node.attr in ("softmax", "sigmoid") for node in contents[tree.Attribute])
    return Sign(found | Sign.SQUASH * is_squashing)


@cache
def _sign_of(name: str) -> int:
    is_dropout = name in wiring.DROPOUTS or name == wiring.ATTENTION
    is_dropout |= wiring.DROPOUT_LAYER in library.ancestors(name)
    return (
        Sign.FACTORY * (name in wiring.FACTORIES)
        | Sign.DROPOUT * is_dropout
        | Sign.LAYER * (name == wiring.PARAMETER or wiring.may_have_weights(name))
        | Sign.SQUASH * (name in wiring.SQUASHES)
        | Sign.LOSS * (name in wiring.LOSSES)
    )


def _is_called(scope: Scope, name: tree.Expr) -> bool:
    dotted = tree.dotted(name)
    return any(tree.dotted(call.func) == dotted for call in index(scope).outer_calls)


def _is_harmless(scope: Scope, name: str, sign: int) -> bool:
    """Whether each call plainly names a device, or follows the mode."""
    if not sign & (Sign.FACTORY | Sign.DROPOUT):
        return False
    calls = [call for call in index(scope).outer_calls if scope.external_name(call.func) == name]
    if sign & Sign.FACTORY:
        return all(_argument(call, None, "device") for call in calls)
    if name == wiring.ATTENTION:
        return bool(calls) and all(_is_off_in_eval(call) for call in calls)
    position = wiring.DROPOUTS[name].mode_position if name in wiring.DROPOUTS else None
    modes = [_argument(call, position, "training") for call in calls]
    return bool(calls) and all(tree.last_name(mode) == "training" for mode in modes)


def _is_off_in_eval(call: tree.Call) -> bool:
    match _argument(call, 4, "dropout_p"):
        case None:
            return all(keyword.name for keyword in call.keywords)
        case tree.IfExp(test=tree.Attribute(attr="training"), orelse=tree.Constant(value=0)):
            return True
    return False


def _argument(call: tree.Call, position: int | None, name: str) -> tree.Expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.name == name), None)


def names_loss(scopes: Sequence[Scope]) -> bool:
    """Whether some code, or an import, has the name of a loss. This reads no other file."""
    for contents in map(index, scopes):
        nodes = (*contents[tree.Attribute], *contents[tree.Name])
        names = (*map(tree.last_name, nodes), *(alias.name for alias in contents[tree.Alias]))
        if not _LOSS_NAMES.isdisjoint(names):
            return True
    return False


def named_classes(scopes: Iterable[Scope]) -> Iterator[Class]:
    """The module classes that some code names."""
    for scope in scopes:
        for node in index(scope).outer_names:
            if isinstance(symbol := scope.resolve(node), Class) and symbol.is_module:
                yield symbol
