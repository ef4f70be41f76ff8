"""The annotations that a function or a class declares, with their places."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, _ParameterKind, get_annotations
from types import CodeType, FunctionType

from nncheck.runtime.files import FunctionNode, class_source, file_of, statements
from nncheck.runtime.journal import Place
from nncheck.runtime.splice import parameter_nodes

UNEVALUATED = object()
_OVERLOAD_DECORATORS = ("overload", "_overload_method")


@dataclass(frozen=True)
class Annotation:
    """`source` is an expression or the text of a type comment; `value` what Python made of it."""

    place: Place
    source: ast.expr | str
    value: object = UNEVALUATED

    @cached_property
    def text(self) -> str:
        match self.source:
            case str(comment):
                return comment.partition("  #")[0].strip()
            case ast.Constant(str(text)):
                return " ".join(text.split())
        assert isinstance(self.source, ast.expr)
        return ast.unparse(self.source)


@dataclass(frozen=True, slots=True)
class DeclaredParameter:
    name: str
    kind: _ParameterKind
    has_default: bool
    annotation: Annotation | None


@dataclass(frozen=True, slots=True)
class Declaration:
    """A function's signature. The parameters are in the order in which a tap gets their values."""

    place: Place
    parameters: tuple[DeclaredParameter, ...]
    result: Annotation | None
    overloads: tuple["Declaration", ...] = ()

    def annotations(self) -> Iterator[Annotation]:
        yield from filter(None, (*(each.annotation for each in self.parameters), self.result))
        for overload in self.overloads:
            yield from overload.annotations()


def declaration_of(function: FunctionType, code: CodeType) -> Declaration:
    file = file_of(function)
    node = file.function_node(code)
    overloads = [
        _declaration(file.path, sibling, {})
        for sibling in _overloads_before(node, statements(next(file.ancestors(code), file.tree)))
    ]
    own = _declaration(file.path, node, _evaluated(function))
    return Declaration(own.place, own.parameters, own.result, tuple(overloads))


def attribute_annotations(cls: type) -> dict[str, Annotation]:
    """What a class declares in its body and on `self` in its methods; the first one counts."""
    file, node = class_source(cls)
    evaluated = _evaluated(cls)
    found: dict[str, Annotation] = {}
    scopes: list[tuple[ast.AST, str | None]] = [(node, None)]
    for method in statements(node):
        if isinstance(method, FunctionNode):
            scopes += [(method, first.arg) for first in parameter_nodes(method)[:1]]
    for scope, receiver in scopes:
        for statement in statements(scope):
            if declared := _declared_attribute(statement, receiver):
                name, source = declared
                place = Place(file.path, statement.lineno, "attribute", name)
                if name.startswith("__") and not name.endswith("__"):
                    name = f"_{node.name.lstrip('_')}{name}"
                value = UNEVALUATED if receiver else evaluated.get(name, UNEVALUATED)
                found.setdefault(name, Annotation(place, source, value))
    return found


def _declared_attribute(
    statement: ast.stmt, receiver: str | None
) -> tuple[str, ast.expr | str] | None:
    source: ast.expr | str
    match statement:
        case ast.AnnAssign(target=target, annotation=annotation):
            source = annotation
        case ast.Assign(targets=[only], type_comment=str(comment)):
            target, source = only, comment  # type: ignore[assignment]  # narrowed just below
        case _:
            return None
    match target:
        case ast.Name(name) if receiver is None:
            return name, source
        case ast.Attribute(ast.Name(owner), name) if owner == receiver:
            return name, source
    return None


def _evaluated(owner: FunctionType | type) -> Mapping[str, object]:
    try:
        return get_annotations(owner)
    except Exception:  # from Python 3.14 on, this evaluates them
        return {}


def _overloads_before(node: FunctionNode, siblings: Iterable[ast.stmt]) -> list[FunctionNode]:
    found: list[FunctionNode] = []
    for sibling in siblings:
        if sibling is node:
            break
        if isinstance(sibling, FunctionNode) and sibling.name == node.name:
            names = (ast.unparse(each).rpartition(".")[2] for each in sibling.decorator_list)
            # A body of `...` alone declares, for type checkers, the function that follows.
            declares = ast.unparse(sibling.body[-1]) == "..." and len(sibling.body) == 1
            overloads = any(name in _OVERLOAD_DECORATORS for name in names)
            found = [*found, sibling] if overloads or declares else []
    return found


def _declaration(path: str, node: FunctionNode, evaluated: Mapping[str, object]) -> Declaration:
    commented, commented_result = _signature_comment(node)
    parameters = []
    for parameter, kind, has_default in _parameters(node):
        place = Place(path, node.lineno, "parameter", parameter.arg)
        annotation = None
        if parameter.annotation:
            value = evaluated.get(parameter.arg, UNEVALUATED)
            annotation = Annotation(place, parameter.annotation, value)
        elif comment := parameter.type_comment or commented.get(parameter.arg):
            annotation = Annotation(place, comment)
        parameters.append(DeclaredParameter(parameter.arg, kind, has_default, annotation))
    place = Place(path, node.lineno, "result")
    result = None
    if node.returns:
        result = Annotation(place, node.returns, evaluated.get("return", UNEVALUATED))
    elif commented_result:
        result = Annotation(place, commented_result)
    return Declaration(Place(path, node.lineno, "definition"), tuple(parameters), result)


def _parameters(node: FunctionNode) -> Iterator[tuple[ast.arg, _ParameterKind, bool]]:
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    for index, parameter in enumerate(positional):
        only = index < len(given.posonlyargs)
        kind = Parameter.POSITIONAL_ONLY if only else Parameter.POSITIONAL_OR_KEYWORD
        yield parameter, kind, index >= len(positional) - len(given.defaults)
    for parameter, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        yield parameter, Parameter.KEYWORD_ONLY, default is not None
    if given.vararg:
        yield given.vararg, Parameter.VAR_POSITIONAL, True
    if given.kwarg:
        yield given.kwarg, Parameter.VAR_KEYWORD, True


def _signature_comment(node: FunctionNode) -> tuple[dict[str, str], str | None]:
    """The parameters' types and the result's in `# type: (A, B) -> C`."""
    if node.type_comment is None:
        return {}, None
    try:
        signature = ast.parse(node.type_comment, mode="func_type")
    except SyntaxError:
        return {}, node.type_comment  # it is named as unresolved
    texts = [ast.unparse(each) for each in signature.argtypes]
    in_order = sorted(parameter_nodes(node), key=lambda each: (each.lineno, each.col_offset))
    if texts == ["..."]:
        texts = []
    elif not 0 <= len(in_order) - len(texts) <= 1:  # `self` may be left out
        return {}, node.type_comment
    pairs = zip(reversed(in_order), reversed(texts), strict=False)
    return {parameter.arg: text for parameter, text in pairs}, ast.unparse(signature.returns)
