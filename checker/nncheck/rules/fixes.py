"""Build fixes: put an annotation, or other new text, in place."""

from collections.abc import Callable

from nncheck.analysis.scopes import Class, Function, Scope
from nncheck.analysis.spelling import Speller, Unspellable
from nncheck.facts.script_types import DEVICE, LIST, held
from nncheck.rules.outcome import Fix
from nncheck.source import editing, tree
from nncheck.types import Type, alternatives

_TYPE_TESTS = {"torch.is_tensor", "torch.jit.isinstance", "numpy.isscalar"}
_TYPE_TESTS |= {f"builtins.{name}" for name in ("isinstance", "type", "hasattr", "callable")}


def _fix(
    scope: Scope, write: Callable[[Speller], editing.Edit | None], *, is_safe: bool
) -> Fix | None:
    """None if the edit cannot be written in this scope, or changes nothing."""
    speller, module = Speller(scope), scope.module
    try:
        edit = write(speller)
    except Unspellable:
        return None
    if edit is None or module.file.text[edit.start : edit.end] == edit.text:
        return None
    imports = sorted(speller.imports, key=str)
    return Fix(str(module.path), [(edit.start, edit.end, edit.text)], imports, is_safe)


def _text(scope: Scope, node: tree.Node) -> str:
    return scope.module.file.text[node.start : node.end]


def replace_text(scope: Scope, node: tree.Node, text: str, *, is_safe: bool) -> Fix | None:
    return _fix(scope, lambda _: editing.replace(node, text), is_safe=is_safe)


def set_parameter(
    function: Function, parameter: tree.Parameter, type_: Type, *, is_safe: bool
) -> Fix | None:
    def write(speller: Speller) -> editing.Edit:
        return editing.annotate_parameter(function.module.file, parameter, speller.type(type_))

    # Where the compiler sees a list or a device, Python's callers may pass a tuple or a string.
    is_safe &= not any(held(option, LIST) or option == DEVICE for option in alternatives(type_))
    return _fix(function.parent, write, is_safe=is_safe and not _may_vary(function, parameter))


def _may_vary(function: Function, parameter: tree.Parameter) -> bool:
    """Whether the code asks for the type of a parameter, or of another with a default like it."""

    def kind(each: tree.Parameter) -> object:
        value = each.default.operand if isinstance(each.default, tree.UnaryOp) else each.default
        return type(value.value) if isinstance(value, tree.Constant) else each

    alike = {each.name for each in function.node.parameters if kind(each) == kind(parameter)}
    return any(
        function.external_name(node.func) in _TYPE_TESTS and tree.dotted(node.args[0]) in alike
        for node in tree.walk(*function.body)
        if isinstance(node, tree.Call) and node.args
    )


def set_annotation(
    scope: Scope, annotation: tree.Node, type_: Type, *, is_safe: bool
) -> Fix | None:
    """Replace an annotation, unless a comment in it would be lost."""

    def write(speller: Speller) -> editing.Edit:
        return editing.replace(annotation, speller.type(type_))

    if "#" in _text(scope, annotation):
        return None
    return _fix(scope.annotation_scope, write, is_safe=is_safe)


def make_optional(scope: Scope, annotation: tree.Node, *, is_safe: bool) -> Fix | None:
    def write(speller: Speller) -> editing.Edit:
        return editing.replace(annotation, speller.union([_text(scope, annotation), "None"]))

    return _fix(scope.annotation_scope, write, is_safe=is_safe)


def make_final(cls: Class, annotation: tree.Node) -> Fix | None:
    text = _text(cls, annotation)

    def write(speller: Speller) -> editing.Edit:
        return editing.replace(annotation, f"{speller.name('typing.Final')}[{text}]")

    return None if "Final" in text else _fix(cls, write, is_safe=True)


def annotate_variable(function: Function, assignment: tree.Node, type_: Type) -> Fix | None:
    """Turn `name = value` into `name: type = value`."""
    if not isinstance(assignment, tree.Assign) or len(assignment.targets) != 1:
        return None
    end = assignment.targets[0].end
    return _fix(function, lambda s: editing.Edit(end, end, f": {s.type(type_)}"), is_safe=True)


def declare_attribute(cls: Class, name: str, type_: Type, *, is_final: bool = False) -> Fix | None:
    """Annotate an attribute in the body of its class, where TorchScript will heed that."""
    inherited = [b for b in cls.mro[1:] if isinstance(b, Class) and b.annotations]
    is_hiding = bool(inherited) and not cls.annotations  # torch reads one class's annotations only
    if name in cls.annotations or name in cls.bindings or cls.decorators:
        return None

    def write(speller: Speller) -> editing.Edit | None:
        if not cls.module.postpones_annotations and not is_hiding:
            text = speller.type(type_)
            line = f"{name}: " + (f"{speller.name('typing.Final')}[{text}]" if is_final else text)
        elif is_final and cls.member("__constants__") is None:
            line = f'__constants__ = ["{name}"]'
        else:
            return None
        first = next(s for s in cls.body if not isinstance(s, tree.ExprStmt))
        return editing.insert_line(cls.module.file, first, line)

    return _fix(cls, write, is_safe=True)
