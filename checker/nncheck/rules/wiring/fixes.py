"""The fixes of the `module-*` rules. None is safe: they change checkpoints or results."""

from collections.abc import Callable

from nncheck.analysis.domains.wiring.model import Fault
from nncheck.analysis.index.contents import index, methods
from nncheck.analysis.names.scopes import Function, Scope
from nncheck.facts import wiring
from nncheck.rules.outcome import Fix
from nncheck.source import editing, tree
from nncheck.spelling.speller import Speller, Unspellable

Edits = list[tuple[int, int, str]]


def _fix(fault: Fault, write: Callable[[Speller], Edits]) -> Fix | None:
    scope, node = fault.site
    speller = Speller(scope, node.start)
    try:
        edits = write(speller)
    except Unspellable:
        return None
    return Fix(str(scope.module.path), edits, sorted(speller.imports, key=str), False, [])


def _text(scope: Scope, node: tree.Node) -> str:
    return scope.module.file.text[node.start : node.end]


def _assignment(fault: Fault) -> tuple[tree.Stmt, tree.Expr] | None:
    """The statement that sets just this attribute, and its value."""
    scope, target = fault.site
    for statement in scope.statements:
        match statement:
            case tree.Assign(targets=[only], value=value) if only is target:
                return statement, value
            case tree.AnnAssign(target=only, value=tree.Expr() as value) if only is target:
                return statement, value
    return None


def _around(scope: Scope, statement: tree.Stmt, value: tree.Expr, opening: str) -> Edits | None:
    """Make a call of all that follows the equals sign, with any brackets around the value."""
    before = scope.module.file.text[statement.start : value.start]
    if "#" in before or not isinstance(statement, tree.Assign):
        return None
    start = statement.start + len(before.rstrip("( \t\r\n\\"))
    start += scope.module.file.text[start] == " "
    return [(start, start, opening), (statement.end, statement.end, ")")]


def _wrapped(fault: Fault, name: str) -> Fix | None:
    found, scope = _assignment(fault), fault.site.scope
    if found is None or _around(scope, *found, "") is None:
        return None
    return _fix(fault, lambda speller: _around(scope, *found, f"{speller.name(name)}(") or [])


def _receiver(scope: Scope) -> str | None:
    if isinstance(scope, Function) and scope.has_receiver and scope.node.parameters:
        is_module = scope.owner is not None and scope.owner.is_module
        return scope.node.parameters[0].name if is_module else None
    return None


def container_for(fault: Fault) -> str:
    holder, parts = fault.detail.split()[:2]
    return ("Module" if parts == "layers" else "Parameter") + (
        "Dict" if holder == "dict" else "List"
    )


def contain(fault: Fault) -> Fix | None:
    """Only for a flat list, or a dict whose keys can be names, that is assigned as it stands."""
    found, scope = _assignment(fault), fault.site.scope
    if found is None or not fault.detail.endswith("flat") or _is_used_as_list(fault):
        return None
    value = found[1]
    if fault.detail.startswith("dict"):
        keys = value.keys if isinstance(value, tree.Dict) else []
        texts = [key.value if isinstance(key, tree.Constant) else None for key in keys]
        if not (keys and all(isinstance(text, str) and text.isidentifier() for text in texts)):
            return None
    elif isinstance(value, tree.Tuple) and not _text(scope, value).startswith("("):
        return None  # most likely a stray comma
    return _wrapped(fault, f"torch.nn.{container_for(fault)}")


def _is_used_as_list(fault: Fault) -> bool:
    """Whether code needs more of the attribute than torch's containers can do."""
    scope = fault.site.scope
    owner = scope.owner if isinstance(scope, Function) else None
    for contents in map(index, methods(owner)) if owner else ():
        owners = (a.value for a in contents[tree.Attribute] if a.attr in ("reverse", "sort", "get"))
        operands = (side for node in contents[tree.BinOp] for side in (node.left, node.right))
        if fault.name in map(tree.last_name, (*owners, *operands)):
            return True
    return False


def make_parameter(fault: Fault) -> Fix | None:
    found = _assignment(fault)
    is_tensor = found and isinstance(found[1], tree.Call | tree.BinOp)
    return _wrapped(fault, wiring.PARAMETER) if is_tensor else None


def wrap_last(fault: Fault) -> Fix | None:
    """Turn `Parameter(data).step()` into `Parameter(data.step())`."""
    scope, step = fault.site
    made = fault.other.node if fault.other else None
    if not (isinstance(made, tree.Call) and isinstance(step, tree.Call) and made.args):
        return None
    data, steps = made.args[0], scope.module.file.text[made.end : step.end]
    is_chained = made.start == step.start and steps.startswith(".") and "\n" not in steps
    if not (is_chained and isinstance(data, tree.Call | tree.Name | tree.Attribute)):
        return None
    return _fix(fault, lambda _: [(data.end, data.end, steps), (made.end, step.end, "")])


def make_buffer(fault: Fault) -> Fix | None:
    found, (scope, target) = _assignment(fault), fault.site
    if found is None or not isinstance(target, tree.Attribute):
        return None
    statement, value = found
    edits = _around(scope, statement, value, "")
    is_tensor = isinstance(value, tree.Call | tree.BinOp | tree.Subscript | tree.Name)
    if not (edits and is_tensor) or fault.detail or tree.dotted(target.value) != _receiver(scope):
        return None
    if sum(tree.last_name(other) == fault.name for other in index(scope).targets) > 1:
        return None
    opening = f'{_receiver(scope)}.register_buffer("{fault.name}", '
    end = statement.end
    return _fix(
        fault,
        lambda _: [(statement.start, edits[0][0], opening), (end, end, ", persistent=False)")],
    )


def initialise(fault: Fault) -> Fix | None:
    """Only where `nn.Module` is the one base, and no constructor is named at all."""
    scope = fault.site.scope
    owner = scope.owner if isinstance(scope, Function) else None
    if owner is None or scope.name != "__init__" or len(owner.mro) != 2:
        return None
    if any(node.attr == "__init__" for node in index(scope)[tree.Attribute]):
        return None
    is_docstring = isinstance(getattr(scope.body[0], "value", None), tree.Constant)
    body = scope.body[is_docstring and isinstance(scope.body[0], tree.ExprStmt) :]
    edit = editing.insert_line(scope.module.file, body[0], "super().__init__()") if body else None
    return _fix(fault, lambda _: [(edit.start, edit.end, edit.text)]) if edit else None


def pass_mode(fault: Fault) -> Fix | None:
    (scope, call), receiver = fault.site, _receiver(fault.site.scope)
    if receiver is None or not isinstance(call, tree.Call):
        return None
    inside = _text(scope, call)[:-1].rstrip()
    if "#" in inside:
        return None
    end, comma = call.start + len(inside), "" if inside.endswith(",") else ","
    return _fix(fault, lambda _: [(end, end, f"{comma} training={receiver}.training")])


def zero_rate(fault: Fault) -> Fix | None:
    call, receiver = fault.site.node, _receiver(fault.site.scope)
    keywords = call.keywords if isinstance(call, tree.Call) else []
    rate = next((keyword.value for keyword in keywords if keyword.name == "dropout_p"), None)
    if receiver is None or not isinstance(rate, tree.Name | tree.Attribute | tree.Constant):
        return None
    return _fix(fault, lambda _: [(rate.end, rate.end, f" if {receiver}.training else 0.0")])
