"""What a compiler's fault goes back to. Faults that share a cause become one finding."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Class, Function, Scope, Site, nested_statements
from nncheck.facts import library
from nncheck.facts.script_types import TOP
from nncheck.rules.base import Cause
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.source import tree
from nncheck.spelling.respelling import class_of_receiver
from nncheck.types import ANY, NONE, STR, TENSOR, Type, UnionType, spell


def causes(case: Case, diagnosis: Diagnosis) -> list[Cause]:
    found = [Cause(diagnosis.culprit)] if diagnosis.culprit else []
    if diagnosis.fix:
        start, end, text = diagnosis.fix.edits[0]
        if diagnosis.fix.path == str(case.fault.site.scope.module.path):
            found.append(Cause(Site(case.fault.site.scope, tree.Node(start, end)), text))
    if function := case.function:
        found += _of_values(case, function)
        if diagnosis.culprit is None:
            found += _of_construct(case, function)
    return found


def _of_construct(case: Case, function: Function) -> Iterator[Cause]:
    """What is missing, what an `if` leaves open, or a thing that one function does repeatedly."""
    fault, node, whole = case.fault, case.fault.site.node, Site(function, function.node)
    match fault.kind, node, fault.subject:
        case "variadic", tree.Parameter(), _:
            yield Cause(whole, "variadic")
        case "syntax", tree.Keyword(value=tree.Name() as name), _ if _is_variadic(function, name):
            yield Cause(whole, "variadic")
        case "annotation", _, _:
            pass  # each is a declaration of its own
        case "attribute", tree.Attribute() as missing, None if fault.is_about_absence:
            if cls := class_of_receiver(function, missing.value):
                yield _setter(cls, missing.attr) or Cause(Site(cls, cls.node), missing.attr)
        case "choice" | "undefined" | "variable-type", tree.Name() as name, None:
            binding = _last_binding(function, name)
            forks = (fork for fork in _ifs_around(function, binding) if not _holds(fork, name))
            yield Cause(Site(function, next(forks, binding or name)), "branches")
        case "attribute", tree.Attribute(attr=attr), tree.Node():
            yield Cause(whole, f"{spell(fault.actual)}.{attr}")
        case "python-call", _, _:
            yield Cause(whole, fault.message)
        case _, _, None:
            yield Cause(whole, fault.message)
        case _, tree.Call(func=tree.Attribute(attr=called) | tree.Name(id=called)), tree.Constant():
            yield Cause(whole, f"{called} {spell(fault.actual)} {spell(fault.expected)}")


def _of_values(case: Case, function: Function) -> Iterator[Cause]:
    """The parameter, variable or attribute whose type is in the way."""
    fault, types = case.fault, case.record.types
    is_operator = isinstance(fault.site.node, tree.BinOp | tree.Compare | tree.AugAssign)
    operands = case.operands()
    if fault.kind == "variable-type" and isinstance(fault.site.node, tree.Name):
        if binding := case.first_binding(fault.site.node):
            yield Cause(Site(function, binding), fault.kind)
        return
    if fault.kind == "index" and fault.actual is ANY and fault.subject is not None:
        names = [part for part in tree.walk(fault.subject) if isinstance(part, tree.Name)]
        bindings = (_last_binding(function, name) for name in names)
        loops = (binding for binding in bindings if isinstance(binding, tree.For))
        yield from (Cause(Site(function, loop), "index") for loop in loops)
    for operand in _indexed(case) + operands:
        origin = _origin(case, function, operand)
        type_ = types.get(operand, ANY) if isinstance(operand, tree.Expr) else ANY
        if origin is None or type_ is ANY:
            continue
        is_subject = operand is fault.subject and not is_operator
        if _is_misread(case, origin, operand, type_):
            yield Cause(origin)
        elif _is_loose(type_) or (is_subject and type_ != TENSOR):
            yield Cause(origin, spell(type_))


def _indexed(case: Case) -> list[tree.Node]:
    """What is indexed, for a fault that stands at the index."""
    fault = case.fault
    if fault.kind != "index" or fault.subject is not fault.site.node:
        return []
    nodes = (node for node in case.record.types if isinstance(node, tree.Subscript))
    return [node.value for node in nodes if fault.subject in node.indices]


def _is_loose(type_: Type) -> bool:
    """Whether TorchScript can do next to nothing with it."""
    return type_ in (NONE, TOP) or isinstance(type_, UnionType)


def _is_misread(case: Case, origin: Site, operand: tree.Node, type_: Type) -> bool:
    """Whether it is a parameter without an annotation, and is used as what it is not taken for."""
    fault, node = case.fault, case.fault.site.node
    if not isinstance(origin.node, tree.Parameter) or origin.node.annotation is not None:
        return False
    if type_ != TENSOR:  # it has the type of its default, which is a fault already
        return operand is fault.subject or not isinstance(node, tree.Call)
    if isinstance(node, tree.BinOp | tree.Compare | tree.AugAssign):
        types = [case.record.types.get(n, ANY) for n in case.operands() if isinstance(n, tree.Expr)]
        return not any(map(_is_loose, types))
    if operand is not fault.subject:
        return fault.kind == "index" and fault.actual == STR
    return not (isinstance(node, tree.Attribute) and node.attr in library.members(TENSOR.name))


def _origin(case: Case, function: Function, node: tree.Node) -> Site | None:
    """Where a value, or the container that it is taken from, gets its type."""
    if isinstance(node, tree.Subscript):
        return _origin(case, function, node.value)
    if isinstance(node, tree.Attribute):
        owner = case.record.owner if class_of_receiver(function, node.value) else None
        return owner.sites.get(node.attr) if owner else None
    binding = _last_binding(function, node) if isinstance(node, tree.Name) else None
    if isinstance(binding, tree.Assign) and isinstance(binding.targets[0], tree.Name):
        return _origin(case, function, binding.value) or Site(function, binding)
    if isinstance(binding, tree.Assign | tree.For) and isinstance(node, tree.Name):
        targets = binding.targets if isinstance(binding, tree.Assign) else [binding.target]
        names = (part for part in tree.walk(*targets) if isinstance(part, tree.Name))
        return Site(function, next(part for part in names if part.id == node.id))
    return Site(function, binding) if binding else None


def _last_binding(function: Function, name: tree.Name) -> tree.Node | None:
    earlier = [each for each in function.bindings.get(name.id, []) if each.end <= name.start]
    return max(earlier, key=lambda each: each.start, default=None)


def _is_variadic(function: Function, name: tree.Name) -> bool:
    return any(each.name == name.id and each.kind == "**" for each in function.node.parameters)


def _setter(cls: Class, attr: str) -> Cause | None:
    """The `if` of `__init__` that sets a missing attribute, or the method that did not run."""
    methods = [method for base in cls.mro if isinstance(base, Class) for method in base.functions]
    for method in sorted(methods, key=lambda method: method.name != "__init__"):
        for statement in (each for each in method.statements if _sets(method, each, attr)):
            forks = _ifs_around(method, statement) if method.name == "__init__" else []
            return Cause(Site(method, forks[-1] if forks else method.node), "sets")
    return None


def _sets(method: Function, statement: tree.Stmt, attr: str) -> bool:
    match statement:
        case tree.ExprStmt(
            value=tree.Call(func=tree.Attribute(value=owner), args=[tree.Constant(value=name), *_])
        ):  # such as `register_buffer`
            return name == attr and class_of_receiver(method, owner) is not None
        case tree.Assign() | tree.AnnAssign():
            targets = (
                statement.targets if isinstance(statement, tree.Assign) else [statement.target]
            )
            parts = tree.walk(*targets, skip=(tree.Attribute, tree.Subscript))
            return any(isinstance(part, tree.Attribute) and part.attr == attr for part in parts)
    return False


def _ifs_around(scope: Scope, statement: tree.Node | None) -> list[tree.If]:
    """The outermost first."""
    forks = (each for each in scope.statements if isinstance(each, tree.If))
    return [fork for fork in forks if statement and _holds(fork, statement)]


def _holds(fork: tree.If, node: tree.Node) -> bool:
    return fork.start <= node.start < max(each.end for each in nested_statements([fork]))
