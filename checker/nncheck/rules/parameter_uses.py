"""What a function does with a parameter, and its class with the attribute that it is kept in."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Class, Function
from nncheck.source import tree
from nncheck.spelling.respelling import class_of_receiver

_READING_METHODS = ("count", "index", "get", "keys", "values", "items")
_TELLING_CALLS = ("builtins.isinstance", "builtins.type", "builtins.hash", "torch.jit.isinstance")


def is_only_read(function: Function, parameter: tree.Parameter) -> bool:
    """Whether nothing is seen to be done with a container that depends on its kind."""
    return not any(_depends_on_kind(*use) for use in _uses(function, parameter))


def is_only_operand(function: Function, parameter: tree.Parameter) -> bool:
    """Whether it is used, and only in arithmetic, where a number broadcasts."""
    around = [parent for _, _, parent in _uses(function, parameter)]
    return bool(around) and all(isinstance(p, tree.BinOp) and p.op != "@" for p in around)


def _depends_on_kind(method: Function, use: tree.Node, parent: tree.Node) -> bool:
    match parent:
        case tree.Attribute():
            return parent.attr not in _READING_METHODS
        case tree.Call():
            return method.external_name(parent.func) in _TELLING_CALLS
        case tree.Compare():
            is_searched = parent.ops in (["in"], ["not in"]) and use is parent.operands[1]
            return not is_searched and parent.ops not in (["is"], ["is not"])
        case tree.Subscript():
            return use is parent.index or _is_changed(method, parent)
        case tree.Dict():
            return use in parent.keys
    return isinstance(parent, tree.BinOp | tree.AugAssign | tree.Return | tree.Set)


def _is_changed(method: Function, item: tree.Subscript) -> bool:
    """Whether an item is assigned or deleted, or a slice is joined to something."""
    for node in tree.walk(*method.body):
        if item in getattr(node, "targets", ()) or item is getattr(node, "target", None):
            return True
        if isinstance(node, tree.BinOp) and item in (node.left, node.right):
            return isinstance(item.index, tree.Slice)
    return False


def _uses(
    function: Function, parameter: tree.Parameter
) -> Iterator[tuple[Function, tree.Node, tree.Node]]:
    """Each with its method and the node around it."""
    kept = set()
    for parent, use in _children(function):
        if isinstance(use, tree.Name) and use.id == parameter.name:
            match parent:
                case (
                    tree.Assign(targets=[tree.Attribute() as target])
                    | tree.AnnAssign(target=tree.Attribute() as target)
                ) if class_of_receiver(function, target.value):
                    kept.add(target.attr)
                case _:
                    yield function, use, parent
    bases = function.owner.mro if kept and function.owner else []
    for method in (f for base in bases if isinstance(base, Class) for f in base.functions):
        for parent, use in _children(method):
            is_kept = isinstance(use, tree.Attribute) and use.attr in kept
            is_set = use in getattr(parent, "targets", ()) or isinstance(parent, tree.AnnAssign)
            if is_kept and not is_set:
                yield method, use, parent


def _children(function: Function) -> Iterator[tuple[tree.Node, tree.Node]]:
    return ((node, child) for node in tree.walk(*function.body) for child in tree.children(node))
