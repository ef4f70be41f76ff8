"""Read a file's statements into its index. This runs before mypy has resolved any name."""

import builtins
from collections.abc import Sequence

from mypy import nodes
from mypy.nodes import CallExpr, ClassDef, Expression, FuncDef, MypyFile, Statement
from mypy.server.subexpr import get_subexpressions

from nncheck.facts.names import TORCH
from nncheck.mypy.sites import BINDINGS, ELEMENT, Action, FileIndex, Place, Scope, Site
from nncheck.mypy.syntax import (
    DEFINITIONS,
    argument,
    arguments,
    flatten,
    functions_in,
    loop_assignments,
    names_bound,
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
_READ_STATEMENTS = (
    nodes.AssignmentStmt,
    nodes.ExpressionStmt,
    nodes.ReturnStmt,
    nodes.OperatorAssignmentStmt,
    nodes.ForStmt,
    nodes.DelStmt,
)
_PATHS = (nodes.NameExpr, nodes.MemberExpr, nodes.IndexExpr)
_KNOWN_CALLS = {*REGISTER_METHODS, *CONTAINER_METHODS, "setattr", "__setattr__", "__init__"}


class _Reader:
    """Reads every statement of every file with a module in it, so the common cases come first."""

    def __init__(self, tree: MypyFile) -> None:
        self.index = FileIndex(tree)
        self._callees: dict[Place, FuncDef] = {}
        self._defined: set[str] = set()  # the callees' names, which are quicker to look up
        self._read_scope(tree.defs, Scope(None, None, {}))

    def _read_scope(self, body: list[Statement], scope: Scope) -> None:
        statements = list(flatten(body))
        self.index.scopes.append(scope)
        functions = [
            found
            for statement, _ in statements
            if isinstance(statement, DEFINITIONS)
            for found in functions_in(statement)
        ]
        if function := scope.function:
            for name in names_bound(statement for statement, _ in statements):
                scope.names[name] = (function, name)
        self._define(function, functions)
        for statement, blocks in statements:
            if isinstance(statement, ClassDef):
                self._read_class(statement, scope)
            elif isinstance(statement, _READ_STATEMENTS):
                self._read_statement(Site(Action.ASSIGN, None, statement, blocks, scope))
        for inner in functions:
            self._read_function(inner, scope, is_method=False)

    def _define(self, owner: ClassDef | FuncDef | None, functions: list[FuncDef]) -> None:
        for function in functions:
            self._callees[owner, function.name] = function
            self._defined.add(function.name)

    def _read_class(self, definition: ClassDef, outer: Scope) -> None:
        self.index.classes.append(definition)
        scope = outer._replace(owner=definition)
        members = [statement for statement, _ in flatten(definition.defs.body)]
        methods = [found for member in members for found in functions_in(member)]
        self._define(definition, methods)
        for member in members:
            if isinstance(member, ClassDef):
                self._read_class(member, outer)
            for method in functions_in(member):
                self._read_function(method, scope, is_method=not _is_static(member))

    def _read_function(self, function: FuncDef, outer: Scope, *, is_method: bool) -> None:
        if not function.body.body:  # mypy has dropped it.
            return
        parameters = [parameter.variable.name for parameter in function.arguments]
        names = outer.names | {name: (function, name) for name in parameters}
        if is_method and parameters:
            names[parameters[0]] = (outer.owner,)
        self._read_scope(function.body.body, Scope(function, outer.owner, names))

    def _read_statement(self, site: Site) -> None:
        scope = site.scope
        match statement := site.statement:
            case nodes.AssignmentStmt():
                kind = site._replace(action=Action.DECLARE) if statement.unanalyzed_type else site
                for target in statement.lvalues:
                    self._read_assignment(target, statement.rvalue, kind)
                self._read_calls(statement.rvalue, site)
            case nodes.ExpressionStmt() | nodes.ReturnStmt() if statement.expr:
                self._read_calls(statement.expr, site)
            case nodes.OperatorAssignmentStmt(op="+"):
                self._add(scope.place(statement.lvalue), site, Action.EXTEND, statement.rvalue)
            case nodes.DelStmt(expr=nodes.IndexExpr(base=container)):
                self._add(scope.place(container), site, Action.REMOVE)
            case nodes.ForStmt():
                for target, element in loop_assignments(statement.index, statement.expr):
                    self._read_assignment(target, element, site)

    def _read_assignment(self, target: Expression, value: Expression | None, site: Site) -> None:
        if isinstance(target, nodes.TupleExpr):
            values: Sequence[Expression | None] = [None] * len(target.items)
            if isinstance(value, nodes.TupleExpr) and len(value.items) == len(values):
                values = value.items
            for one_target, one_value in zip(target.items, values, strict=True):
                self._read_assignment(one_target, one_value, site)
        elif isinstance(target, nodes.IndexExpr):
            self._add(site.scope.place(target.base), site, Action.INSERT, value)
        else:
            place = site.scope.place(target)
            if (
                isinstance(value, nodes.IndexExpr)
                and isinstance(value.index, nodes.SliceExpr)
                and site.scope.place(value.base) == place
            ):
                self._add(place, site, Action.REMOVE)
            else:
                self._add(place, site, site.action, value)

    def _read_calls(self, value: Expression, site: Site) -> None:
        if isinstance(value, nodes.NameExpr):
            return
        effect = value if isinstance(site.statement, nodes.ExpressionStmt) else None
        for call in get_subexpressions(value):
            if isinstance(call, CallExpr) and (name := getattr(call.callee, "name", None)):
                if name in _KNOWN_CALLS:
                    self._read_known_call(call, site)
                elif call.args and (name in self._defined or call is effect):
                    self._read_arguments(call, site)

    def _read_known_call(self, call: CallExpr, site: Site) -> None:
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
            for name, passed in arguments(call, parameters):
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
        self.index.add(place, Site(action, value, site.statement, site.blocks, site.scope))
        if isinstance(value, _PATHS) and (source := site.scope.place(value)):
            self.index.add_alias(source, place if action in BINDINGS else (*place, ELEMENT))


def is_worth_reading(tree: MypyFile) -> bool:
    """Outside `torch.nn`, torch's modules are mostly wrappers and compiler parts in long files."""
    package, _, rest = tree.fullname.partition(".")
    return package != TORCH.package or rest.partition(".")[0] == "nn"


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
            # mypy empties a file's tree when it is done with it, and an index would keep the parts.
            self._indexes = {name: each for name, each in self._indexes.items() if each.definitions}
            self._indexes[tree.fullname] = _Reader(tree).index
        return self._indexes[tree.fullname]
