"""Decide the declarations of a class's buffers."""

import keyword
import unicodedata
from collections.abc import Callable, Iterator

from nncheck.analysis.names.scopes import Class
from nncheck.commands.annotate.changes import File, Wanted
from nncheck.commands.annotate.generalise import generalise, is_none, is_unknown
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.spelling.seen import scope_of
from nncheck.types import NONE, Type, alternatives, union

_MAKE_NO_FIELDS = ("torch.", "typing.final")


def for_buffers(
    file: File, definition: Definition, held: Callable[[str], Type], is_false: Callable[[str], bool]
) -> Iterator[tuple[str, Wanted]]:
    """By a buffer's name: what it has `held`, and whether its declaration `is_false`."""
    cls = scope_of(definition, file.module)
    assert isinstance(cls, Class)
    declared = declarations(cls.node)
    for name, values in _registered(cls.node).items():
        seen = generalise(file, [held(name)])
        if name in declared:
            if is_false(name) and NONE in alternatives(seen):
                yield name, Wanted(NONE, extends=True)
        elif is_unknown(seen):
            continue
        elif why := _obstacle(file, cls, name):
            file.remarks.append((definition, f"the buffer {name!r} was not declared: {why}"))
        else:
            may_be_none = any(map(is_none, tree.walk(*values, skip=(tree.Call, tree.Subscript))))
            yield name, Wanted(union([seen, NONE]) if may_be_none else seen)


def declarations(cls: tree.ClassDef) -> dict[str, tree.AnnAssign]:
    """The first annotation of each attribute, in the body of the class or in a method."""
    return {
        (tree.dotted(node.target) or "").removeprefix("self."): node
        for node in reversed(list(tree.walk(*cls.body, skip=(tree.ClassDef,))))
        if isinstance(node, tree.AnnAssign)
    }


def _registered(cls: tree.ClassDef) -> dict[str, list[tree.Expr]]:
    """The buffers that the class names, each with all that it is set to."""
    registered: dict[str, list[tree.Expr]] = {}
    assigned: dict[str | None, list[tree.Expr]] = {}
    for node in tree.walk(*cls.body, skip=(tree.ClassDef,)):
        match node:
            case tree.Call(
                func=tree.Attribute(value=tree.Name(id="self"), attr="register_buffer"),
                args=[tree.Constant(value=str(name)), value, *_],
            ):
                registered.setdefault(name, []).append(value)
            case tree.Assign():
                for target in node.targets:
                    assigned.setdefault(tree.dotted(target), []).append(node.value)
    return {name: values + assigned.get(f"self.{name}", []) for name, values in registered.items()}


def _obstacle(file: File, cls: Class, name: str) -> str | None:
    """Why `name: Tensor` in the class would not mean just that."""
    encoding = file.outline.file.encoding
    if (
        not name.isidentifier()
        or keyword.iskeyword(name)
        or name.startswith("__")  # Python mangles such a name, or has a use for it
        or unicodedata.normalize("NFKC", name) != name  # as Python reads names
        or name.encode(encoding, "replace").decode(encoding) != name
    ):
        return "its name cannot be written as code"
    meaning = cls.lookup(name)
    is_imported = any(isinstance(s, tree.Import) for s in file.module.bindings.get(name, ()))
    if name in cls.bindings or is_imported or isinstance(meaning, Class):
        return "its name means something else there"
    if not all(each.startswith(_MAKE_NO_FIELDS) for each in cls.decorators):
        return "a decorator of the class could take that for a field, as `dataclass` does"
    return None
