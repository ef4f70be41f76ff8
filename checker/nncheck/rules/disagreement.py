"""Name the other side where an annotation disagrees with an argument or another annotation."""

from collections import Counter
from collections.abc import Callable, Iterator

from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, Scope, Site
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.values import Value
from nncheck.source import tree
from nncheck.spelling.respelling import callee_of, class_of_receiver
from nncheck.types import ANY, NONE, TupleType, Type, spell

REORDERED = "The items look swapped. Reorder either the value or the annotation."
_MOST_SOURCES = 3


def sources(scope: Scope, value: tree.Node | None) -> list[tuple[Site, str]]:
    """Notes at the annotations from which an expression gets its type."""
    notes: dict[Site, str] = {}
    pending = [Site(scope, value)] if value else []
    for here, node in pending:
        found: list[tuple[Scope, str, tree.Expr | None]] = []
        origins: list[Site] = []
        if isinstance(node, tree.Call) and (callee := callee_of(here, node)):
            found.append((callee, f"the result of `{callee.name}`", callee.node.returns))
        elif isinstance(node, tree.Name):
            for binding in here.bindings.get(node.id, []) if isinstance(here, Function) else ():
                if isinstance(binding, tree.Parameter | tree.AnnAssign):
                    found.append((here, f"`{node.id}`", binding.annotation))
                elif isinstance(binding, tree.Assign | tree.AugAssign):
                    origins.append(Site(here, binding.value))
        elif isinstance(node, tree.Attribute) and (stores := list(_stores(here, node))):
            for owner, store in stores:
                if isinstance(store, tree.AnnAssign):
                    found.append((owner, f"`{node.attr}`", store.annotation))
                else:
                    origins.append(Site(owner, store.value))
        else:
            parts = [node.func] if isinstance(node, tree.Call) else tree.children(node)
            origins += [Site(here, part) for part in parts]
        pending += [origin for origin in origins if origin not in pending]
        for owner, subject, annotation in found:
            if annotation and (type_ := declared(owner.annotation_scope, annotation)) is not ANY:
                notes[Site(owner, annotation)] = f"{subject} is annotated `{spell(type_)}` here"
    return list(notes.items())[:_MOST_SOURCES]


def _stores(
    scope: Scope, attribute: tree.Attribute
) -> Iterator[tuple[Scope, tree.Assign | tree.AnnAssign]]:
    """Where a class or its `__init__` declares or sets an attribute of `self`."""
    cls = class_of_receiver(scope, attribute.value)
    for base in (each for each in cls.mro if isinstance(each, Class)) if cls else ():
        if attribute.attr in base.annotations:
            yield base, base.annotations[attribute.attr]
        for init in base.functions_by_name.get("__init__", []):
            for statement in init.statements:
                match statement:
                    case (
                        tree.Assign(targets=[tree.Attribute() as target])
                        | tree.AnnAssign(target=tree.Attribute() as target)
                    ) if target.attr == attribute.attr and class_of_receiver(init, target.value):
                        yield init, statement


def is_reordered(promised: Type, actual: Type) -> bool:
    """Whether a tuple has the items that are promised, in another order."""
    if not (isinstance(promised, TupleType) and isinstance(actual, TupleType)):
        return False
    return promised.items != actual.items and Counter(promised.items) == Counter(actual.items)


class Call:
    """A call of a function, of whose parameters the first `skipped` are not in its source."""

    def __init__(self, function: Function, node: tree.Node, skipped: int) -> None:
        self._function = function
        self._parameters = [
            each for each in function.node.parameters[skipped:] if each.kind not in ("*", "**")
        ]
        self._positional: dict[tree.Parameter, tree.Expr] = {}
        named: dict[str | None, tree.Expr] = {}
        if isinstance(node, tree.Call) and tree.Starred not in map(type, node.args):
            places = (each for each in self._parameters if each.kind != "keyword")
            self._positional = dict(zip(places, node.args, strict=False))
            named = {keyword.name: keyword.value for keyword in node.keywords}
        self.arguments = {p: named[p.name] for p in self._parameters if p.name in named}
        self.arguments |= self._positional

    def misplacement(
        self, wrong: tree.Parameter, value_of: Callable[[tree.Parameter], Value]
    ) -> str | None:
        """A hint, if the argument that a parameter refuses looks meant for another."""
        if wrong not in self.arguments:
            return None
        name = tree.last_name(self.arguments[wrong])
        others = list(self._takers(wrong, value_of))
        match [other for other in others if other.name == name] or others:
            case [other] if other in self.arguments:
                return (
                    f"The arguments for `{wrong.name}` and `{other.name}` look swapped. "
                    "Exchange them in the call."
                )
            case [other]:
                return (
                    f"The argument looks meant for `{other.name}`, and lands on `{wrong.name}` "
                    f"by its position. Pass it as `{other.name}=...`."
                )
        return None

    def _takers(
        self, wrong: tree.Parameter, value_of: Callable[[tree.Parameter], Value]
    ) -> Iterator[tree.Parameter]:
        value, name = value_of(wrong), tree.last_name(self.arguments[wrong])
        for other in self._parameters:
            is_typed = declared(self._function.parent, other.annotation) is not ANY
            if (
                other is wrong
                or self._refuses(other, value)
                or not (is_typed or other.name == name)
            ):
                continue
            if other not in self.arguments:
                is_telling = other.name == name or value not in (None, NONE)
                yield from [other] * (is_telling and wrong in self._positional)
            elif not self._refuses(wrong, value_of(other)) and (
                self._refuses(other, value_of(other))
                or tree.last_name(self.arguments[other]) == wrong.name
                or (other.name == name and tree.last_name(self.arguments[other]) != name)
            ):
                yield other

    def _refuses(self, parameter: tree.Parameter, value: Value) -> bool:
        promised = declared(self._function.parent, parameter.annotation)
        return contradicting(value, promised, tuple_is_list=True) is not None
