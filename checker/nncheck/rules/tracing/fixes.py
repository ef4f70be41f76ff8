"""The rewrites that are mechanical. Only that of `len` can be safe."""

from collections.abc import Callable

from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function
from nncheck.rules.outcome import Fix
from nncheck.source import editing, tree
from nncheck.spelling.speller import Speller, Unspellable
from nncheck.types import TENSOR

Edits = list[tuple[int, int, str]]
_OF_PYTHON = ("builtins.range", "math.", "numpy.")
_PURE = frozenset({
    "item", "tolist", "size", "dim", "numel", "sum", "mean", "std", "norm", "max", "min", "abs",
    "any", "all", "detach", "cpu", "format", "len", "int", "float", "str", "round",
})  # fmt: skip
_ATOMS = (tree.Name, tree.Attribute, tree.Call, tree.Subscript)


def fix_for(event: Event) -> Fix | None:
    scope, node = event.site
    write = _REWRITES.get(event.topic)
    text = scope.module.file.text[node.start : node.end]
    if write is None or "#" in text or event.outcome not in ("refused", "fixed"):
        return None
    speller = Speller(scope, node.start)
    try:
        edits = write(event, speller)
    except Unspellable:
        return None
    is_safe = event.topic == "length" and event.is_only_sizing and _is_tensor_here(event)
    imports = sorted(speller.imports, key=str)
    return Fix(str(scope.module.path), edits, imports, is_safe) if edits else None


def _would_still_fail(event: Event) -> bool:
    """Whether Python itself needs the result, so that a traced number would not do either."""
    scope, node = event.site
    for outer in tree.walk(*filter(None, [event.statement])):
        needed: list[tree.Node] = []
        match outer:
            case (
                tree.If(test=test)
                | tree.While(test=test)
                | tree.IfExp(test=test)
                | tree.Assert(test=test)
            ):
                needed = [test]
            case tree.Call(func=func) if (scope.external_name(func) or "").startswith(_OF_PYTHON):
                needed = [*outer.args]
        if any(each.start <= node.start and node.end <= each.end for each in needed):
            return True
    return False


def _only_argument(event: Event) -> tree.Expr | None:
    match event.site.node:
        case tree.Call(args=[argument], keywords=[]) if not isinstance(argument, tree.Starred):
            return argument
    return None


def _operand(event: Event, argument: tree.Expr) -> str:
    """Its text, in brackets unless it binds tightly enough."""
    text = event.site.scope.module.file.text[argument.start : argument.end]
    return text if isinstance(argument, _ATOMS) and "\n" not in text else f"({text})"


def _instead(event: Event, text: str) -> Edits:
    return [(event.site.node.start, event.site.node.end, text)]


def _length(event: Event, _: Speller) -> Edits:
    """A helper's parameter may get a list from another caller."""
    argument, scope = _only_argument(event), event.site.scope
    is_open = isinstance(argument, tree.Name) and isinstance(
        scope.bindings.get(argument.id, [None])[0], tree.Parameter
    )
    is_shared = is_open and scope.name != "forward" and not _is_tensor_here(event)
    if argument is None or is_shared or _would_still_fail(event):
        return []
    return _instead(event, f"{_operand(event, argument)}.shape[0]")


def _is_tensor_here(event: Event) -> bool:
    """Whether its argument is declared a tensor, or stands as in `x.view(len(x), -1)`."""
    (scope, node), name = event.site, _only_argument(event)
    if not (isinstance(name, tree.Name) and isinstance(scope, Function)):
        return False
    match scope.bindings.get(name.id):
        case [tree.Parameter(annotation=written)] if declared(scope.parent, written) == TENSOR:
            return True
    around = (call for call in index(scope)[tree.Call] if call.start < node.start < call.end)
    return any(tree.dotted(getattr(call.func, "value", call)) == name.id for call in around)


def _detach(event: Event, _: Speller) -> Edits:
    node = event.site.node
    return (
        [(node.end - len("data"), node.end, "detach()")] if tree.last_name(node) == "data" else []
    )


def _conversion(event: Event, speller: Speller) -> Edits:
    argument, node = _only_argument(event), event.site.node
    name = event.site.scope.external_name(node.func) if isinstance(node, tree.Call) else None
    if (
        argument is None
        or name not in ("builtins.int", "builtins.float")
        or _would_still_fail(event)
    ):
        return []
    operand, kind = _operand(event, argument), name.rpartition(".")[2]
    is_same = event.flow.dtype == kind or (kind, event.flow.dtype) == ("int", "count")
    if event.held == "tensor":
        cast = "" if is_same else ".long()" if kind == "int" else ".float()"
        return _instead(event, f"{operand}{cast}.item()")
    if is_same:
        return _instead(event, operand)
    text = event.site.scope.module.file.text[argument.start : argument.end]
    return _instead(event, f"{speller.name('torch.sym_' + kind)}({text})")


def _root(event: Event, _: Speller) -> Edits:
    argument, node = _only_argument(event), event.site.node
    name = event.site.scope.external_name(node.func) if isinstance(node, tree.Call) else None
    if argument is None or name not in ("math.sqrt", "numpy.sqrt") or event.held == "drawn":
        return []
    return _instead(event, f"({_operand(event, argument)} ** 0.5)")


def _statement(event: Event) -> tree.Stmt | None:
    """The one that consists of the event's node, or asserts it or its opposite."""
    for statement in event.site.scope.statements:
        match statement:
            case (
                tree.Assert(test=tree.UnaryOp(op="not", operand=whole))
                | tree.Assert(test=whole)
                | tree.ExprStmt(value=whole)
            ) if whole is event.site.node:
                return statement
    return None


def _assertion(event: Event, speller: Speller) -> Edits:
    statement, test = _statement(event), event.site.node
    if not (isinstance(statement, tree.Assert) and isinstance(test, tree.Expr)):
        return []
    text, message = event.site.scope.module.file.text, statement.message
    is_number, is_negated = event.held == "number", statement.test is not test
    is_literal = message is None or isinstance(getattr(message, "value", None), str)
    is_flag = event.flow.dtype == "bool" and len(getattr(test, "ops", ())) < 2
    is_possible = (is_flag and not is_negated) if is_number else (is_flag and is_literal)
    if not is_possible or "#" in text[statement.start : statement.end]:
        return []
    given = [f"~{_operand(event, test)}" if is_negated else text[test.start : test.end]]
    if message is not None:
        written = text[message.start : message.end]
        given.append(
            f"lambda: {f'({written})' if type(message) is tree.Tuple else written}"
            if is_number
            else written
        )
    name = speller.name("torch._check" if is_number else "torch._assert_async")
    return [(statement.start, statement.end, f"{name}({', '.join(given)})")]


def _has_effects(statement: tree.ExprStmt) -> bool:
    """Whether its arguments may do more than look at values."""
    nodes = [*tree.walk(statement.value)][1:]
    calls = (tree.last_name(node.func) for node in nodes if isinstance(node, tree.Call))
    return tree.NamedExpr in map(type, nodes) or not _PURE.issuperset(calls)


def _guard(event: Event, speller: Speller) -> Edits:
    statement, file = _statement(event), event.site.scope.module.file
    if not isinstance(statement, tree.ExprStmt) or _has_effects(statement):
        return []
    guard = f"if not {speller.name('torch.compiler')}.is_compiling():"
    edit = editing.insert_line(file, statement, guard)
    rest = file.lines[file.position(statement.end)[0] - 1][file.position(statement.end)[1] - 1 :]
    if (
        edit is None
        or rest.lstrip().startswith(";")
        or "\n" in file.text[statement.start : statement.end]
    ):
        return []
    return [(edit.start, edit.end, edit.text + ("\t" if edit.text.startswith("\t") else "    "))]


_REWRITES: dict[str, Callable[[Event, Speller], Edits]] = {
    "length": _length,
    "conversion": _conversion,
    "data": _detach,
    "root": _root,
    "numpy": _root,
    "assert": _assertion,
    "check": _assertion,
    **dict.fromkeys(("print", "log", "warn"), _guard),
}
