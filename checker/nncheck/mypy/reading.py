"""Read a file's statements into its index. This runs before mypy has resolved any name."""

import builtins

from mypy import nodes
from mypy.nodes import CallExpr, ClassDef, Expression, FuncDef, MypyFile, Statement
from mypy.server.subexpr import get_subexpressions

from nncheck.mypy.sites import BINDINGS, ELEMENT, Action, FileIndex, Place, Scope, Site
from nncheck.mypy.syntax import (
    argument,
    calls_within,
    flatten,
    functions_in,
    loop_assignments,
    names_bound,
    position,
    source_of_elements,
)

REGISTER_METHODS = {
    "register_buffer": Action.BUFFER,
    "register_parameter": Action.PARAMETER,
    "register_module": Action.CHILD,
    "add_module": Action.CHILD,
}
CONTAINER_METHODS = {
    "append": Action.APPEND,
    "extend": Action.EXTEND,
    "update": Action.UPDATE,
    "insert": Action.INSERT,
    "pop": Action.REMOVE,
}
# Writing to one of these sets an attribute of its owner.
ATTRIBUTE_TABLES = frozenset({"__dict__", "_buffers", "_parameters", "_modules"})


class _Reader:
    def __init__(self, tree: MypyFile) -> None:
        self.index = FileIndex(tree)
        self._callees: dict[Place, FuncDef] = {}
        self._read_scope(tree.defs, Scope(None, None, {}))

    def _read_scope(self, body: list[Statement], scope: Scope) -> None:
        statements = list(flatten(body))
        self.index.scopes.append(scope)
        functions = [found for statement, _ in statements for found in functions_in(statement)]
        if function := scope.function:
            scope.names.update((name, (function, name)) for name in names_bound(body))
        self._callees.update(((function, inner.name), inner) for inner in functions)
        for statement, blocks in statements:
            if isinstance(statement, ClassDef):
                self._read_class(statement, scope)
            else:
                self._read_statement(Site(Action.ASSIGN, None, statement, blocks, scope))
        for inner in functions:
            self._read_function(inner, scope, is_method=False)

    def _read_class(self, definition: ClassDef, outer: Scope) -> None:
        self.index.classes.append(definition)
        scope = outer._replace(owner=definition)
        members = [statement for statement, _ in flatten(definition.defs.body)]
        methods = [found for member in members for found in functions_in(member)]
        self._callees.update(((definition, method.name), method) for method in methods)
        for member in members:
            if isinstance(member, ClassDef):
                self._read_class(member, outer)
            for method in functions_in(member):
                self._read_function(method, scope, is_method=not _is_static(member))

    def _read_function(self, function: FuncDef, outer: Scope, *, is_method: bool) -> None:
        parameters = [parameter.variable.name for parameter in function.arguments]
        names = outer.names | {name: (function, name) for name in parameters}
        if is_method and parameters:
            names[parameters[0]] = (outer.owner,)
        self._read_scope(function.body.body, Scope(function, outer.owner, names))

    def _read_statement(self, site: Site) -> None:
        scope = site.scope
        match statement := site.statement:
            case nodes.AssignmentStmt():
                action = Action.DECLARE if statement.unanalyzed_type else Action.ASSIGN
                for target in statement.lvalues:
                    self._read_assignment(target, statement.rvalue, site._replace(action=action))
                self._read_calls(statement.rvalue, site)
            case nodes.OperatorAssignmentStmt(op="+"):
                self._add(scope.place(statement.lvalue), site, Action.EXTEND, statement.rvalue)
            case nodes.DelStmt(expr=nodes.IndexExpr(base=container)):
                self._add(scope.place(container), site, Action.REMOVE)
            case nodes.ForStmt():
                for target, element in loop_assignments(statement.index, statement.expr):
                    self._read_assignment(target, element, site)
            case nodes.ExpressionStmt(expr=value) | nodes.ReturnStmt(expr=Expression() as value):
                self._read_calls(value, site)

    def _read_assignment(self, target: Expression, value: Expression | None, site: Site) -> None:
        match target, value:
            case nodes.TupleExpr(items=targets), nodes.TupleExpr(items=values) if len(
                targets
            ) == len(values):
                for one_target, one_value in zip(targets, values, strict=True):
                    self._read_assignment(one_target, one_value, site)
            case nodes.TupleExpr(items=targets), _:
                for one_target in targets:
                    self._read_assignment(one_target, None, site)
            case nodes.IndexExpr(base=container), _:
                self._add(site.scope.place(container), site, Action.INSERT, value)
            case _, nodes.IndexExpr(base=whole, index=nodes.SliceExpr()) if site.scope.place(
                whole
            ) == site.scope.place(target):
                self._add(site.scope.place(target), site, Action.REMOVE)
            case _:
                self._add(site.scope.place(target), site, site.action, value)

    def _read_calls(self, value: Expression, site: Site) -> None:
        for call in get_subexpressions(value):
            if isinstance(call, CallExpr):
                self._read_call(call, site)

    def _read_call(self, call: CallExpr, site: Site) -> None:
        scope = site.scope
        match call.callee, call.args:
            case nodes.MemberExpr(name=method, expr=receiver), _ if method in REGISTER_METHODS:
                value = argument(call, 1, "tensor", "param", "module")
                name = argument(call, 0, "name")
                owner, action = scope.place(receiver), REGISTER_METHODS[method]
                if isinstance(name, nodes.StrExpr):
                    self._add((*owner, name.value), site, action, value)
                else:
                    self._add(owner, site, Action.NAME, value if action == Action.CHILD else None)
            case nodes.SuperExpr(name=method), _ if method in (*REGISTER_METHODS, "__setattr__"):
                self._add((scope.owner,), site, Action.COMPUTE)
            case nodes.NameExpr(name="setattr"), [receiver, *_]:
                self._add(scope.place(receiver), site, Action.COMPUTE)
            case nodes.MemberExpr(name="__setattr__", expr=receiver), values:
                self._add(
                    scope.place(values[0] if len(values) == 3 else receiver), site, Action.COMPUTE
                )
            case nodes.SuperExpr(name="__init__"), _:
                self._add((scope.owner,), site, Action.INITIALIZE, call)
            case nodes.MemberExpr(name=method, expr=receiver), values if (
                method in CONTAINER_METHODS
            ):
                last = values[-1] if values else None
                self._add(scope.place(receiver), site, CONTAINER_METHODS[method], last)
            case _:
                self._read_arguments(call, site)

    def _read_arguments(self, call: CallExpr, site: Site) -> None:
        """Follow arguments into a function of this file. Any other may set attributes on them."""
        callee = site.scope.place(call.callee)
        if function := self._callees.get(callee):
            parameters = [parameter.variable.name for parameter in function.arguments]
            if parameters[:1] in (["self"], ["cls"]):
                del parameters[0]
            for index, name in enumerate(parameters):
                if passed := argument(call, index, name):
                    self.index.add_alias(site.scope.place(passed), (function, name))
        elif _is_called_for_effect(call, site.statement):
            for passed in call.args:
                self._add(site.scope.place(passed), site, Action.COMPUTE)

    def _add(
        self, place: Place, site: Site, action: Action, value: Expression | None = None
    ) -> None:
        if not place:
            return
        if place[-1] in ATTRIBUTE_TABLES:
            self._add(place[:-1], site, Action.COMPUTE)
        site = site._replace(action=action, value=value)
        self.index.add(place, site)
        if not value:
            return
        holder = place if action in BINDINGS else (*place, ELEMENT)
        self.index.add_alias(site.scope.place(value), holder)
        for call in calls_within(value):
            self.index.destinations[position(call)] = place, site
        if action == Action.ASSIGN and (container := source_of_elements(value)):
            self.index.takers[position(container)] = place


def _is_static(member: Statement) -> bool:
    return isinstance(member, nodes.Decorator) and any(
        isinstance(decorator, nodes.NameExpr) and decorator.name in ("staticmethod", "classmethod")
        for decorator in member.original_decorators
    )


def _is_called_for_effect(call: CallExpr, statement: Statement) -> bool:
    if not (isinstance(statement, nodes.ExpressionStmt) and statement.expr is call):
        return False
    match call.callee:
        case nodes.NameExpr(name=name):
            return not hasattr(builtins, name) and name not in ("assert_type", "reveal_type")
        case nodes.MemberExpr(name=name):
            return not name.startswith("__")
    return False


class FileIndexes:
    """One index a file, built when first needed and again when the daemon replaces the file."""

    def __init__(self) -> None:
        self._indexes: dict[str, FileIndex] = {}

    def has(self, tree: MypyFile) -> bool:
        index = self._indexes.get(tree.fullname)
        return index is not None and index.definitions is tree.defs

    def of(self, tree: MypyFile) -> FileIndex:
        if not self.has(tree):
            self._indexes[tree.fullname] = _Reader(tree).index
        return self._indexes[tree.fullname]
