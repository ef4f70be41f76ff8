"""annotation-subscript: Python evaluates `nn.ModuleList[X]`, which only type checkers accept."""

from collections.abc import Iterator, Sequence

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site, Symbol
from nncheck.facts import library
from nncheck.rules import fixes
from nncheck.rules.base import Detection, Unit
from nncheck.rules.checker_only import is_for_checkers
from nncheck.rules.outcome import Fix
from nncheck.source import tree

_LAZY_ANNOTATIONS = (3, 14)
_HOOK = "__class_getitem__"
_PLAIN_BASES = ("abc.ABC", "builtins.object")
_TAKE_A_TYPE = {"typing.cast": 0, "typing.assert_type": 1}
"""The position of an argument that may as well be a string."""


def check(unit: Unit) -> Iterator[Detection]:
    module = unit.module
    # A stub is never run, and nnref's classes, which are read as torch's, are generic.
    if module.path.suffix != ".pyi" and "nnref" not in module.packages:
        found = list(_in_block(module, module.body))
        if found and not _adds_the_hook(module):
            yield from found


def _in_block(
    scope: Scope, body: Sequence[tree.Node], *, is_guarded: bool = False
) -> Iterator[Detection]:
    for node in body:
        match node:
            case tree.TypeAlias() | tree.TypeParameter():
                pass  # evaluated only on request
            case tree.If() if (is_unrun := is_for_checkers(scope, node.test)) is not None:
                yield from _in_block(scope, node.orelse if is_unrun else node.body)
            case tree.FunctionDef():
                annotations = [*(each.annotation for each in node.parameters), node.returns]
                if node.type_comment is None:
                    yield from _in_annotations(scope, annotations)
                yield from _in_block(scope, node.decorators)
                yield from _in_block(scope, [p.default for p in node.parameters if p.default])
                if _may_hold_one(inner := scope.define(node)):
                    yield from _in_block(inner, node.body)
            case tree.ClassDef():
                yield from _in_block(scope, [*node.decorators, *node.bases, *node.keywords])
                yield from _in_block(scope.define(node), node.body)
            case tree.AnnAssign():
                if not isinstance(scope, Function):  # there, not even that of `self.x` is evaluated
                    yield from _in_annotations(scope, [node.annotation])
                yield from _in_block(scope, [node.value] if node.value else [])
            case tree.ExprStmt(value=tree.Subscript()) | tree.Assign(value=tree.Subscript()) if (
                is_guarded
            ):
                pass  # it may be there to find out whether it raises
            case tree.Try():
                yield from _in_block(scope, node.body, is_guarded=bool(node.handlers))
                yield from _in_block(scope, [*node.handlers, *node.orelse, *node.finalbody])
            case tree.Expr():
                yield from _in_expression(scope, node)
            case _:
                yield from _in_block(
                    scope, tree.children(node), is_guarded=isinstance(node, tree.With)
                )


def _may_hold_one(function: Scope) -> bool:
    found = index(function)
    subscripted = (function.resolve(node.value) for node in found[tree.Subscript])
    has_scopes = any((found[tree.FunctionDef], found[tree.ClassDef]))
    return has_scopes or any(map(_takes_no_subscript, subscripted))


def _in_annotations(scope: Scope, annotations: Sequence[tree.Expr | None]) -> Iterator[Detection]:
    module = scope.module
    for annotation in filter(None, () if module.postpones_annotations else annotations):
        for node in list(_refused(scope, annotation))[:1]:
            if module.project.oldest_python() < _LAZY_ANNOTATIONS:
                yield _detection(scope, node, "Quote the annotation.", _quoted(scope, annotation))


def _in_expression(scope: Scope, expression: tree.Expr) -> Iterator[Detection]:
    for node in _refused(scope, expression):
        holders = [t for t in _type_arguments(scope, expression) if node in tree.walk(t)]
        if holders:
            yield _detection(scope, node, "Quote the type.", _quoted(scope, holders[0]))
        else:
            hint = "Leave out the brackets here, and state the type in a quoted annotation."
            yield _detection(scope, node, hint, None)


def _type_arguments(scope: Scope, expression: tree.Expr) -> Iterator[tree.Expr]:
    for node in tree.walk(expression, skip=(tree.FString,)):  # whose quotes would clash
        if isinstance(node, tree.Call):
            position = _TAKE_A_TYPE.get(scope.external_name(node.func) or "")
            yield from () if position is None else node.args[position : position + 1]


def _refused(scope: Scope, expression: tree.Expr) -> Iterator[tree.Subscript]:
    for node in tree.walk(expression, skip=(tree.Quoted,)):
        if isinstance(node, tree.Subscript) and _takes_no_subscript(scope.resolve(node.value)):
            yield node


def _takes_no_subscript(symbol: Symbol | None) -> bool:
    """Whether it is a module class, and nothing in its ancestry can make it generic."""
    if isinstance(symbol, External):
        return library.layer(symbol.name) is not None and symbol.name not in library.SUBSCRIPTABLE
    if not isinstance(symbol, Class) or not symbol.is_module:
        return False
    return all(
        _is_plain(base)
        if isinstance(base, Class)
        else base is not None and (base.name in _PLAIN_BASES or _takes_no_subscript(base))
        for base in symbol.mro
    )


def _is_plain(cls: Class) -> bool:
    node = cls.node
    may_differ = node.type_parameters or node.decorators or node.keywords
    return not (may_differ or _HOOK in cls.bindings or "nnref" in cls.module.packages)


def _adds_the_hook(module: Module) -> bool:
    targets = (t for s in module.statements if isinstance(s, tree.Assign) for t in s.targets)
    return any(isinstance(target, tree.Attribute) and target.attr == _HOOK for target in targets)


def _quoted(scope: Scope, node: tree.Expr) -> Fix | None:
    text = scope.module.file.text[node.start : node.end]
    quote = next((mark for mark in "\"'" if mark not in text), None)
    if quote is None or not text.isprintable() or "\\" in text:
        return None
    return fixes.replace_text(scope, node, f"{quote}{text}{quote}", is_safe=True)


def _detection(scope: Scope, node: tree.Subscript, hint: str, fix: Fix | None) -> Detection:
    name = tree.dotted(node.value)
    message = f"`{name}[...]` raises TypeError, as `{name}` cannot be subscripted at run time"
    site = Site(scope, node)
    return Detection(site, "annotation-subscript", message, hint, fix=fix, covers=site)
