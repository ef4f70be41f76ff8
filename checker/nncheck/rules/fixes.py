"""Build fixes: put an annotation, or other new text, in place."""

from collections.abc import Callable

from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.analysis.script.compiler import Compiler
from nncheck.analysis.script.decorators import hiding_decorator
from nncheck.facts.script_types import DEVICE, LIST, held
from nncheck.rules.outcome import Fix
from nncheck.rules.safety.readers import may_be_read, may_be_shadowed
from nncheck.rules.safety.variables import can_declare
from nncheck.source import editing, tree
from nncheck.spelling.respelling import Respeller
from nncheck.spelling.speller import Unspellable
from nncheck.types import NONE, Type, alternatives

_TYPE_TESTS = {"torch.is_tensor", "torch.jit.isinstance", "numpy.isscalar"}
_TYPE_TESTS |= {f"builtins.{name}" for name in ("isinstance", "type", "hasattr", "callable")}
# The compiler takes these by their spelling, even where a decorator hides the file's own names.
_KNOWN_TO_THE_COMPILER = {"Optional", "Union", "List", "Dict", "Tuple", "Tensor", "torch"}
_KNOWN_TO_THE_COMPILER |= {"bool", "int", "float", "str", "list", "dict", "tuple"}


def _fix(
    scope: Scope,
    node: tree.Node,
    write: Callable[[Respeller], editing.Edit | None],
    *,
    is_safe: bool,
) -> Fix | None:
    """None if the edit cannot be written at this node, or changes nothing."""
    module, function = scope.module, scope if isinstance(scope, Function) else None
    parameters = function.node.parameters if function else []
    given = [parameter.annotation for parameter in parameters if parameter.annotation]
    returns = function.node.returns if function else None
    is_in_signature = node in parameters or node in tree.walk(*given, *filter(None, [returns]))
    speller = Respeller(scope.annotation_scope if is_in_signature else scope, node.start, function)
    try:
        edit = write(speller)
    except Unspellable:
        return None
    if edit is None or module.file.text[edit.start : edit.end] == edit.text:
        return None
    is_stored = is_in_signature or function is None  # Python keeps no annotation of a local
    is_safe = is_safe and not (is_stored and may_be_read(scope)) and _has_sure_names(speller)
    unusual = speller.names - _KNOWN_TO_THE_COMPILER
    is_safe = is_safe and not (function and any(hiding_decorator(function, n) for n in unusual))
    rests_on = [f"{module.path}:{annotation.start}" for annotation in given if node is returns]
    imports = sorted(speller.imports, key=str)
    return Fix(str(module.path), [(edit.start, edit.end, edit.text)], imports, is_safe, rests_on)


def _has_sure_names(speller: Respeller) -> bool:
    """Whether its names mean what they should, and it loads no package that was not loaded."""
    module = speller.scope.module
    packages = [package for package, name in speller.imports if name is None]
    return all(editing.first_import(module.body, package) for package in packages) and not any(
        may_be_shadowed(module, name) for name in speller.names
    )


def _text(scope: Scope, node: tree.Node) -> str:
    return scope.module.file.text[node.start : node.end]


def replace_text(scope: Scope, node: tree.Node, text: str, *, is_safe: bool) -> Fix | None:
    return _fix(scope, node, lambda _: editing.replace(node, text), is_safe=is_safe)


def set_parameter(
    function: Function, parameter: tree.Parameter, type_: Type, *, is_safe: bool
) -> Fix | None:
    """Annotate a parameter that has no annotation."""

    def write(speller: Respeller) -> editing.Edit:
        return editing.annotate_parameter(function.module.file, parameter, speller.type(type_))

    # Where the compiler sees a list or a device, Python's callers may pass a tuple or a string.
    is_safe &= not any(held(option, LIST) or option == DEVICE for option in alternatives(type_))
    is_safe &= NONE in alternatives(type_) or not _is_tested_for_none(function, parameter)
    return _fix(function, parameter, write, is_safe=is_safe and not _may_vary(function, parameter))


def _is_tested_for_none(function: Function, parameter: tree.Parameter) -> bool:
    return any(
        node.ops in (["is"], ["is not"]) and parameter.name in map(tree.dotted, node.operands)
        for node in tree.walk(*function.body)
        if isinstance(node, tree.Compare)
    )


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
    """Change an annotation, unless a comment or an alias in it would be lost."""

    def write(speller: Respeller) -> editing.Edit | None:
        assert isinstance(annotation, tree.Expr)
        text = speller.changed(annotation, type_)
        is_whole = text.count("#") == _text(scope, annotation).count("#")
        return editing.replace(annotation, text) if is_whole else None

    return _fix(scope, annotation, write, is_safe=is_safe)


def make_optional(scope: Scope, annotation: tree.Node, *, is_safe: bool) -> Fix | None:
    def write(speller: Respeller) -> editing.Edit:
        assert isinstance(annotation, tree.Expr)
        return editing.replace(annotation, speller.optional(annotation))

    return _fix(scope, annotation, write, is_safe=is_safe)


def make_final(cls: Class, annotation: tree.Expr) -> Fix | None:
    """Never safe: a subclass that scripts may assign the attribute."""
    text = _text(cls, annotation)

    def write(speller: Respeller) -> editing.Edit:
        return editing.replace(annotation, f"{speller.name('typing.Final')}[{text}]")

    is_final = cls.external_name(getattr(annotation, "value", annotation)) == "typing.Final"
    return None if is_final else _fix(cls, annotation, write, is_safe=False)


def annotate_variable(
    compiler: Compiler, function: Function, assignment: tree.Node, type_: Type
) -> Fix | None:
    """Turn `name = value` into `name: type = value`."""
    match assignment:
        case tree.Assign(targets=[tree.Name(id=name, end=end) as target]):
            return _fix(
                function,
                target,
                lambda speller: editing.Edit(end, end, f": {speller.type(type_)}"),
                is_safe=can_declare(compiler, function, name, type_),
            )
    return None


def declare_attribute(cls: Class, name: str, type_: Type, *, is_final: bool = False) -> Fix | None:
    """Annotate an attribute in the body of its class, where TorchScript will heed that.

    Never safe: it binds every instance and every subclass, and some of those may script as it is.
    """
    inherited = [b for b in cls.mro[1:] if isinstance(b, Class) and b.annotations]
    is_hiding = bool(inherited) and not cls.annotations  # torch reads one class's annotations only
    if name in cls.annotations or name in cls.bindings or cls.decorators:
        return None

    def write(speller: Respeller) -> editing.Edit | None:
        if not cls.module.postpones_annotations and not is_hiding:
            text = speller.type(type_)
            line = f"{name}: " + (f"{speller.name('typing.Final')}[{text}]" if is_final else text)
        elif is_final and cls.member("__constants__") is None:
            line = f'__constants__ = ["{name}"]'
        else:
            return None
        first = next(s for s in cls.body if not isinstance(s, tree.ExprStmt))
        return editing.insert_line(cls.module.file, first, line)

    return _fix(cls, cls.node, write, is_safe=False)
