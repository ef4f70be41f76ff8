"""The rewrites that are mechanical. Only that of `len` can be safe."""

from collections.abc import Callable

from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, Scope
from nncheck.facts.tracing.rows import Target
from nncheck.rules.outcome import Fix
from nncheck.source import editing, tree
from nncheck.spelling.speller import Speller, Unspellable
from nncheck.types import TENSOR

Edits = list[tuple[int, int, str]]
_ATOMS = (tree.Name, tree.Attribute, tree.Call, tree.Subscript)


def fix_for(event: Event, target: Target) -> Fix | None:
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
    is_safe = event.topic == "length" and _is_safe(event)
    imports = sorted(speller.imports, key=str)
    return Fix(str(scope.module.path), edits, imports, is_safe) if edits else None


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
    argument = _only_argument(event)
    return _instead(event, f"{_operand(event, argument)}.shape[0]") if argument else []


def _is_safe(event: Event) -> bool:
    """Every caller must give a tensor, and nothing that gets the size may need a plain int."""
    scope, argument = event.site.scope, _only_argument(event)
    if not (
        event.is_only_sizing and isinstance(argument, tree.Name) and isinstance(scope, Function)
    ):
        return False
    first = next(iter(scope.bindings.get(argument.id, ())), None)
    is_declared = (
        isinstance(first, tree.Parameter) and declared(scope.parent, first.annotation) == TENSOR
    )
    is_bound_once = len(scope.bindings.get(argument.id, ())) == 1
    return (is_declared and is_bound_once) or _is_receiver(scope, argument, event.site.node)


def _is_receiver(scope: Scope, name: tree.Name, node: tree.Node) -> bool:
    """Whether it stands as in `x.view(len(x), -1)`, where `x` has a shape whatever it is."""
    around = (call for call in index(scope)[tree.Call] if call.start < node.start < call.end)
    return any(tree.dotted(getattr(call.func, "value", call)) == name.id for call in around)


def _conversion(event: Event, speller: Speller) -> Edits:
    argument, node = _only_argument(event), event.site.node
    name = event.site.scope.external_name(node.func) if isinstance(node, tree.Call) else None
    if argument is None or name not in ("builtins.int", "builtins.float"):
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
    """The one that consists of the event's node, or tests it."""
    node = event.site.node
    for statement in event.site.scope.statements:
        match statement:
            case tree.ExprStmt(value=whole) | tree.Assert(test=whole) if whole is node:
                return statement
    return None


def _assertion(event: Event, speller: Speller) -> Edits:
    statement = _statement(event)
    if not isinstance(statement, tree.Assert):
        return []
    text, message = event.site.scope.module.file.text, statement.message
    if "#" in text[statement.start : statement.end]:
        return []
    given = [text[statement.test.start : statement.test.end]]
    if message is not None:
        given.append("lambda: " * (event.held == "number") + text[message.start : message.end])
    name = speller.name("torch._check" if event.held == "number" else "torch._assert_async")
    return [(statement.start, statement.end, f"{name}({', '.join(given)})")]


def _guard(event: Event, speller: Speller) -> Edits:
    statement, file = _statement(event), event.site.scope.module.file
    if not isinstance(statement, tree.ExprStmt):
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
    "root": _root,
    "numpy": _root,
    "assert": _assertion,
    "check": _assertion,
    **dict.fromkeys(("print", "log", "warn"), _guard),
}
