"""The type of an expression that mypy has not reached yet."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from mypy import nodes
from mypy.binder import ConditionalTypeBinder
from mypy.checker import TypeChecker
from mypy.erasetype import remove_instance_last_known_values
from mypy.errors import ErrorWatcher
from mypy.nodes import Expression
from mypy.server.subexpr import get_subexpressions
from mypy.types import PartialType, Type, UnionType
from mypy.typevars import fill_typevars_with_any

from nncheck.facts import names
from nncheck.mypy.modules import UNKNOWN, constructed_class, without_none
from nncheck.mypy.sites import ELEMENT, Action, FileIndex
from nncheck.mypy.syntax import contains, outcomes

# One lookahead may start others, so these bound the work. Past them a type is unknown.
MOST_ASSIGNMENTS = 16
_DEEPEST = 5
_TYPED_BY_ARGUMENTS = (
    names.LAYERS_WITH_BIAS | names.NORMALIZATIONS | {each.sequential for each in names.FRAMEWORKS}
)
_LISTS = (nodes.ListExpr, nodes.ListComprehension)

# These can be checked only in the function that holds them, or change its variables.
_TIED_TO_FUNCTION = (
    nodes.AssignmentExpr,
    nodes.AwaitExpr,
    nodes.LambdaExpr,
    nodes.SuperExpr,
    nodes.YieldExpr,
    nodes.YieldFromExpr,
)


class Lookahead:
    """Answers leave no trace in the checker. They are Any where only arriving there would tell."""

    def __init__(
        self, checker: TypeChecker, index: FileIndex, just_checked: nodes.CallExpr | None = None
    ) -> None:
        self.checker = checker
        self.index = index
        self._just_checked = just_checked

    def type_of(self, value: Expression | None) -> Type:
        if value is None or self.index.lookahead_depth >= _DEEPEST:
            return UNKNOWN
        self.index.lookahead_depth += 1
        types = [self._outcome_type(outcome) for outcome in outcomes(value)]
        self.index.lookahead_depth -= 1
        return UnionType.make_union(types)

    def checked_type(self, value: Expression) -> Type:
        """The type that mypy gave the value where it stands, if it has been there."""
        is_checked = self.checker.has_type(value)
        return self.checker.lookup_type(value) if is_checked else self.type_of(value)

    def once_for(self, call: nodes.CallExpr, types: Iterator[Type]) -> list[Type]:
        """The types, worked out once while mypy tries the call in one context after another."""
        occasion = call, self.checker.binder
        if self.index.last_lookahead[0] != occasion:
            self.index.last_lookahead = occasion, list(types)
        return self.index.last_lookahead[1]

    def assigned_type(self, variable: Expression) -> Type:
        """The union of all that the file assigns to a variable."""
        place = self.index.scope_at(variable.line).place(variable)
        bindings = self.index.bindings(place)
        if not 0 < len(bindings) <= MOST_ASSIGNMENTS or place in self.index.following:
            return UNKNOWN
        self.index.following.add(place)
        types = [self.type_of(site.value) for site in bindings]
        self.index.following.remove(place)
        return UnionType.make_union(types)

    def item_types(self, iterable: Expression | None) -> list[Type]:
        """What a loop over the value gives, item by item where they are written out."""
        match iterable:
            case nodes.ListExpr(items=items) | nodes.TupleExpr(items=items):
                return [typ for item in items for typ in self._spread(item)]
            case nodes.ListComprehension(generator=nodes.GeneratorExpr(left_expr=item)):
                return [self.type_of(item)]
            case nodes.GeneratorExpr(left_expr=item):
                return [self.type_of(item)]
            case nodes.OpExpr(op="+"):
                return self.item_types(iterable.left) + self.item_types(iterable.right)
            case nodes.NameExpr(kind=nodes.LDEF) if items_put := self._items_put_in(iterable):
                return items_put
        return [self.item_type(self.type_of(iterable))]

    def item_type(self, typ: Type) -> Type:
        with self.aside() as errors:
            _, item_type = self.checker.analyze_iterable_item_type_without_expression(
                typ, nodes.Context()
            )
        return UNKNOWN if errors.has_new_errors() else item_type

    def named_types(self, mapping: Expression | None) -> list[tuple[str | None, Type]] | None:
        """The keys and value types of a mapping or of pairs, where they are written out."""
        pairs: list[tuple[Expression | None, Expression | None]]
        match mapping:
            case nodes.DictExpr(items=items):
                pairs = [(key, value if key else None) for key, value in items]
            case nodes.ListExpr(items=items):
                pairs = [_pair(item) for item in items]
            case nodes.CallExpr(
                callee=nodes.RefExpr(fullname="builtins.dict" | "collections.OrderedDict")
            ):
                if mapping.arg_kinds == [nodes.ARG_POS]:
                    return self.named_types(mapping.args[0])
                passed = zip(mapping.arg_names, mapping.args, strict=True)
                return [(name, self.type_of(value if name else None)) for name, value in passed]
            case _:
                return None
        return [
            (key.value if isinstance(key, nodes.StrExpr) else None, self.type_of(value))
            for key, value in pairs
        ]

    @contextmanager
    def aside(self) -> Iterator[ErrorWatcher]:
        """Check without reporting, narrowing, deferring or recording anything."""
        checker, expressions = self.checker, self.checker.expr_checker
        saved = checker.binder, checker.pass_num, expressions.expr_cache
        overrides = expressions.type_overrides
        expressions.expr_cache, expressions.type_overrides = {}, {}
        checker.binder, checker.pass_num = ConditionalTypeBinder(checker.options), checker.last_pass
        try:
            with (
                checker.binder.top_frame_context(),
                checker.local_type_map,
                checker.msg.filter_errors(filter_deprecated=True) as errors,
            ):
                yield errors
        finally:
            checker.binder, checker.pass_num, expressions.expr_cache = saved
            expressions.type_overrides = overrides

    def _items_put_in(self, name: nodes.NameExpr) -> list[Type] | None:
        """All that a function puts in a list of its own, which mypy types by the first alone."""
        scope = self.index.scope_at(name.line)
        place = scope.place(name)
        bindings = self.index.bindings(place)
        sites = bindings + self.index.changes(place)
        is_parameter = scope.function and name.name in scope.function.arg_names
        is_own = bindings and all(isinstance(site.value, _LISTS) for site in bindings)
        if is_parameter or not is_own or len(sites) > MOST_ASSIGNMENTS:
            return None
        if place in self.index.following or self.index.is_open(place):
            return None
        if self.index.is_changed((*place, ELEMENT)):
            return None
        self.index.following.add(place)
        types: list[Type] = []
        for site in sites:
            if site.action in (Action.APPEND, Action.INSERT):
                types.append(self.type_of(site.value))
            elif site.action != Action.REMOVE:
                types += self.item_types(site.value)
        self.index.following.remove(place)
        return [*without_none(types)]

    def _spread(self, item: Expression) -> list[Type]:
        if isinstance(item, nodes.StarExpr):
            return self.item_types(item.expr)
        return [self.type_of(item)]

    def _outcome_type(self, value: Expression) -> Type:
        # Checking an argument again would double the work at each level of nested containers.
        if (
            isinstance(value, nodes.CallExpr)
            and self._just_checked
            and contains(self._just_checked, value)
            and self.checker.has_type(value)
        ):
            return self.checker.lookup_type(value)
        info = constructed_class(value)
        if info and not info.type_vars and info.fullname not in _TYPED_BY_ARGUMENTS:
            return fill_typevars_with_any(info)
        if any(isinstance(part, _TIED_TO_FUNCTION) for part in get_subexpressions(value)):
            return fill_typevars_with_any(info) if info else UNKNOWN
        if self._is_waiting(value):
            return self.assigned_type(value)
        # mypy expects to meet `self.x` inside a function.
        function = self.index.scope_at(value.line).function
        with (
            self.aside(),
            self.checker.scope.push_function(function) if function else nullcontext(),
        ):
            return remove_instance_last_known_values(self.checker.get_expression_type(value))

    def _is_waiting(self, value: Expression) -> bool:
        """Whether this is a variable, or an attribute of `self`, that has not all its types yet."""
        variable = None
        match value:
            case nodes.NameExpr():
                variable = value.node
                place = self.index.scope_at(value.line).place(value)
                is_inferred = isinstance(variable, nodes.Var) and variable.is_inferred
                if is_inferred and len(self.index.bindings(place)) > 1:
                    return True
            case nodes.MemberExpr(expr=nodes.NameExpr(node=nodes.Var(is_self=True))):
                owner = self.index.scope_at(value.line).owner
                symbol = owner.info.get(value.name) if owner and owner.info else None
                variable = symbol.node if symbol else None
        return isinstance(variable, nodes.Var) and (
            not variable.is_ready or isinstance(variable.type, PartialType)
        )


def _pair(item: Expression) -> tuple[Expression | None, Expression | None]:
    match item:
        case nodes.TupleExpr(items=[key, value]) | nodes.ListExpr(items=[key, value]):
            return key, value
    return None, None
