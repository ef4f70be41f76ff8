"""Work out the values of expressions."""

from typing import TYPE_CHECKING

from nncheck.analysis.names.annotations import container, declared
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Items,
    Object,
    OneOf,
    Super,
    Table,
    Value,
    Wrapped,
    as_items,
    either,
    options,
    type_of,
)
from nncheck.facts.script_types import DICT
from nncheck.source import tree
from nncheck.types import ANY, BOOL, NONE, STR, TENSOR, UnionType, union

if TYPE_CHECKING:
    from nncheck.analysis.eager.interpreter import Interpreter


class Evaluator:
    """The method that evaluates a node has the name of the node's class, after an underscore."""

    def __init__(self, interpreter: "Interpreter", scope: Scope, variables: dict[str, Value]):
        self.interpreter = interpreter
        self.scope = scope
        self.variables = variables

    def evaluate(self, node: tree.Expr) -> Value:
        method = _METHODS.get(type(node))
        value: Value = ANY if method is None else method(self, node)
        return value

    def truth(self, test: tree.Expr) -> bool | None:
        """Whether a condition holds. None only where the interpreter does not guess."""
        return self._decide(self.evaluate(test))

    def narrow(self, test: tree.Expr, holds: bool) -> None:
        """Drop the values of variables that a condition rules out."""
        match test:
            case tree.UnaryOp(op="not"):
                self.narrow(test.operand, not holds)
            case tree.BoolOp() if holds == (test.op == "and"):
                self.narrow(test.left, holds)
                self.narrow(test.right, holds)
            case _ if self.interpreter.guess is None:
                for name in _tested_names(test):
                    if isinstance(self.variables.get(name), OneOf | UnionType):
                        self._narrow_variable(name, test, holds)
                    elif holds and isinstance(test, tree.Call) and self.variables.get(name):
                        is_type_test = tree.dotted(test.func) == "isinstance"
                        if is_type_test and self.truth(test) is None:
                            self.variables[name] = ANY

    def assign(self, target: tree.Expr, value: Value) -> None:
        match target:
            case tree.Name():
                self.variables[target.id] = value
            case tree.Attribute():
                owner = self.evaluate(target.value)
                self.interpreter.set_attribute(owner, target.attr, value, Site(self.scope, target))
            case tree.Subscript():
                owner, key = self.evaluate(target.value), self.evaluate(target.index)
                self.interpreter.set_item(owner, key, value, Site(self.scope, target))
            case tree.Starred():
                self.assign(target.value, Items("list", [value], exact=False))
            case tree.Tuple(items=targets) | tree.List(items=targets):
                items = as_items(value)
                is_plain = not any(isinstance(item, tree.Starred) for item in targets)
                fits = is_plain and items.exact and len(items.values) == len(targets)
                parts = items.values if fits else [operations.any_item(items)] * len(targets)
                for inner, part in zip(targets, parts, strict=True):
                    self.assign(inner, part)

    def call(self, node: tree.Call, *, is_result_used: bool = True) -> Value:
        callee = self.evaluate(node.func)
        if isinstance(callee, External) and (special := self._special_call(callee.name, node)):
            return special
        spread = self._spread(node.args)
        arguments = Arguments(spread.values, {}, spread.exact)
        if not spread.exact:
            del spread.values[[isinstance(a, tree.Starred) for a in node.args].index(True) :]
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.name is not None:
                arguments.named[keyword.name] = value
            elif isinstance(value, Table):
                arguments.named |= {str(key): item for key, item in value.entries.items()}
            arguments.exact &= bool(keyword.name) or (isinstance(value, Table) and value.exact)
        return self.interpreter.call(callee, arguments, Site(self.scope, node), is_result_used)

    def _special_call(self, name: str, node: tree.Call) -> Value:
        """Calls that need their frame or an annotation. None for any other."""
        match name, node.args:
            case "builtins.super", _:
                function = self.scope
                if isinstance(function, Function) and function.owner and function.node.parameters:
                    receiver = self.variables.get(function.node.parameters[0].name)
                    after = self.evaluate(node.args[0]) if node.args else function.owner
                    if isinstance(receiver, Object) and isinstance(after, Class):
                        return Super(receiver, after)
                return ANY
            case "builtins.locals", []:
                return Table.of(self.variables)
            case "torch.jit.Attribute", [value, annotation]:
                return Wrapped(self.evaluate(value), Site(self.scope, annotation))
            case "typing.cast", [annotation, _] if self.interpreter.guess is None:
                return declared(self.scope, annotation)
        return None

    def _decide(self, value: Value) -> bool | None:
        truth = operations.truth(value)
        if truth is not None or self.interpreter.guess is None:
            return truth
        # An empty name or a missing argument would mostly give an instance that nobody builds.
        return value in (ANY, STR) or self.interpreter.decide()

    def _narrow_variable(self, name: str, test: tree.Expr, holds: bool) -> None:
        """Try the condition on each possible value. If that settles nothing, the rest is unsure."""
        whole = self.variables[name]
        is_declared = isinstance(whole, UnionType)
        possible: list[Value] = [*whole.items] if isinstance(whole, UnionType) else options(whole)
        kept, is_settled = [], False
        with self.interpreter.unobserved():
            for option in possible:
                self.variables[name] = None if option == NONE else option
                truth = self.truth(test)
                is_settled |= truth is not None
                if truth is not (not holds):
                    kept.append(option)
        if is_declared or not is_settled:
            self.variables[name] = union(map(type_of, kept)) if kept else ANY
        else:
            self.variables[name] = either(kept)

    def _spread(self, nodes: list[tree.Expr]) -> Items:
        items = Items("tuple", [])
        for node in nodes:
            if isinstance(node, tree.Starred):
                inner = as_items(self.evaluate(node.value))
                items.values += inner.values
                items.exact &= inner.exact
            else:
                items.values.append(self.evaluate(node))
        return items

    def _Name(self, node: tree.Name) -> Value:
        if node.id in self.variables:
            return self.variables[node.id]
        return self.interpreter.value_of(self.scope.lookup(node.id))

    def _Constant(self, node: tree.Constant) -> Value:
        return node.value

    def _FString(self, node: tree.FString) -> Value:
        return STR

    def _Attribute(self, node: tree.Attribute) -> Value:
        owner = self.evaluate(node.value)
        return self.interpreter.attribute(owner, node.attr, Site(self.scope, node))

    def _Subscript(self, node: tree.Subscript) -> Value:
        owner, index = self.evaluate(node.value), node.index
        if isinstance(index, tree.Slice):
            parts = index.lower, index.upper, index.step
            bounds = [self.evaluate(part) if part else None for part in parts]
            return operations.sliced(owner, bounds)
        return operations.item(owner, self.evaluate(index))

    def _Call(self, node: tree.Call) -> Value:
        return self.call(node)

    def _UnaryOp(self, node: tree.UnaryOp) -> Value:
        if node.op == "not":
            truth = self.truth(node.operand)
            return BOOL if truth is None else not truth
        operand = self.evaluate(node.operand)
        if node.op == "~":
            return operand if operand == TENSOR else ANY
        return operations.binary(0, node.op, operand)

    def _BinOp(self, node: tree.BinOp) -> Value:
        return operations.binary(self.evaluate(node.left), node.op, self.evaluate(node.right))

    def _BoolOp(self, node: tree.BoolOp) -> Value:
        left = self.evaluate(node.left)
        truth = self._decide(left)
        if truth is not None:
            return self.evaluate(node.right) if truth == (node.op == "and") else left
        right = self._given(node.left, node.op == "and", node.right)
        if type_of(left) == BOOL and right is (node.op == "or"):
            return right
        return union((type_of(left), type_of(right)))

    def _Compare(self, node: tree.Compare) -> Value:
        values = [self.evaluate(operand) for operand in node.operands]
        outcome: Value = True
        for left, op, right in zip(values, node.ops, values[1:], strict=False):
            step = operations.compare(left, op, right)
            if step in (BOOL, ANY) and self.interpreter.guess is not None:
                is_negative = op in ("!=", "<", "<=", "not in")
                # None comes from defaults and literals, so an unknown value is not None.
                step = op == "is not" if "is" in op else self.interpreter.decide() != is_negative
            if step is False:
                return False
            outcome = outcome if step is True else step
        return outcome

    def _IfExp(self, node: tree.IfExp) -> Value:
        truth = self.truth(node.test)
        if truth is not None:
            return self.evaluate(node.body if truth else node.orelse)
        arms = self._given(node.test, True, node.body), self._given(node.test, False, node.orelse)
        return either(arms)

    def _given(self, test: tree.Expr, holds: bool, node: tree.Expr) -> Value:
        inner = Evaluator(self.interpreter, self.scope, dict(self.variables))
        inner.narrow(test, holds)
        return inner.evaluate(node)

    def _Tuple(self, node: tree.Tuple) -> Value:
        return self._spread(node.items)

    def _List(self, node: tree.List) -> Value:
        items = self._spread(node.items)
        items.kind = "list"
        return items

    def _Set(self, node: tree.Set) -> Value:
        return container("builtins.set")

    def _Dict(self, node: tree.Dict) -> Value:
        table = Table({})
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                operations.update(table, self.evaluate(value))
            else:
                operations.store(table, self.evaluate(key), self.evaluate(value))
        return table

    def _Comprehension(self, node: tree.Comprehension) -> Value:
        inner = Evaluator(self.interpreter, self.scope, dict(self.variables))
        made = Items("list", [])
        inner._comprehend(node, 0, made)
        if node.kind == "dict":
            table = Table({})
            operations.update(table, made)
            return table if table.entries or table.exact else container(DICT)
        if node.kind == "set":
            return container("builtins.set")
        return made if node.kind == "list" or self.interpreter.guess is not None else ANY

    def _comprehend(self, node: tree.Comprehension, depth: int, made: Items) -> None:
        if depth == len(node.clauses):
            element = self.evaluate(node.element)
            pair = node.key and Items("tuple", [self.evaluate(node.key), element])
            made.values.append(pair or element)
            return
        clause = node.clauses[depth]
        items = operations.sampled(as_items(self.evaluate(clause.iter)))
        made.exact &= items.exact and not clause.conditions
        for item in items.values:
            self.interpreter.steps += 1
            if self.interpreter.is_exhausted:
                made.exact = False
                return
            self.assign(clause.target, item)
            if all(self.truth(condition) is not False for condition in clause.conditions):
                for condition in clause.conditions:
                    self.narrow(condition, True)
                self._comprehend(node, depth + 1, made)

    def _Lambda(self, node: tree.Lambda) -> Value:
        return Closure(self.scope, node, self.variables)

    def _NamedExpr(self, node: tree.NamedExpr) -> Value:
        self.assign(node.target, value := self.evaluate(node.value))
        return value


def _tested_names(test: tree.Expr) -> list[str]:
    """The variables whose values a condition is directly about."""
    match test:
        case tree.Name():
            return [test.id]
        case tree.UnaryOp(operand=inner) | tree.Compare(operands=[inner, *_]):
            return _tested_names(inner)
        case tree.Call(args=[inner, *_]):
            return _tested_names(inner)
        case tree.BoolOp():
            return _tested_names(test.left) + _tested_names(test.right)
    return []


_METHODS = tree.methods_by_node(Evaluator)
