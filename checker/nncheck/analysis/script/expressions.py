"""Type expressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from nncheck.analysis.index.matching import EMPTY_LIST, fits, stored, unified
from nncheck.analysis.names.annotations import class_of, instances_of, is_enum, is_named_tuple
from nncheck.analysis.names.scopes import Class, External, Module, Variable
from nncheck.analysis.python.values import CONSTANT_TYPES, TYPES
from nncheck.analysis.script import attributes, calls, iteration, subscripts
from nncheck.analysis.script.conditions import Condition, condition
from nncheck.analysis.script.context import Block, Context
from nncheck.analysis.script.model import Const, Method, ModuleType, Stream, Sugared, Unrolled
from nncheck.facts import library
from nncheck.facts.script_limits import BINARY_OPERATORS, UNARY_OPERATORS
from nncheck.facts.script_types import DICT, LIST, MODULE, TOP, dict_of, held, list_of
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    INT,
    STR,
    TENSOR,
    TupleType,
    Type,
    alternatives,
    spell,
    union,
)


class Emitter(Context):
    """The method that types a node has the name of the node's class, after an underscore.

    A `hint` is the type that the place of an expression calls for. Only literals heed it.
    """

    def emit(self, node: tree.Expr, hint: Type | None = None) -> Sugared:
        method = _METHODS.get(type(node))
        value: Sugared = ANY if method is None else method(self, node, hint)
        if value is ANY:
            self.saw_unknown = True
        elif isinstance(value, (*TYPES, Const)):
            self.record.types[node] = value.type if isinstance(value, Const) else value
        return value

    def type_of(self, node: tree.Expr, hint: Type | None = None) -> Type:
        return self.as_type(node, self.emit(node, hint))

    def as_type(self, node: tree.Expr, value: Sugared) -> Type:
        """The type of something that is used as a value."""
        if isinstance(value, TYPES):
            return value
        match value:
            case Const():
                return value.type
            case ModuleType(cls=Class(is_module=False) as cls):
                return instances_of(cls)
            case ModuleType():
                return MODULE
            case Unrolled():
                parts = tuple(self.as_type(node, item) for item in value.items)
                return TupleType(parts) if value.exact else ANY
            case Variable():
                return attributes.python_value(self, node)
            case Stream():
                return self.fail(
                    "index", node, f"`{self.text(node)}` can only be looped over in TorchScript"
                )
            case External(name=name) if name.startswith("builtins.") and name.endswith("Warning"):
                message = f"`{self.text(node)}` is a class, which TorchScript cannot use as a value"
                return self.fail("global", node, message)
            case Class() | External(name="torch.Tensor"):
                return ANY
            case External() if library.kind(value.name) not in ("function", "python", "namespace"):
                return ANY
        what = "module" if isinstance(value, Module) else "function"
        return self.fail(
            "global",
            node,
            f"`{self.text(node)}` is a {what}, which TorchScript cannot use as a value",
        )

    def annotation(self, node: tree.Expr) -> Type:
        return self.compiler.annotation(self.function, node, self.record) or ANY

    def builtin_name(self, node: tree.Expr) -> str | None:
        is_local = isinstance(node, tree.Name) and self.find(node.id) is not None
        return None if is_local else self.function.external_name(node)

    def call_method(self, method: Method, node: tree.Expr) -> Sugared:
        return calls.call_function(self, method.function, method.owner, calls.Given(node))

    @contextmanager
    def branch(self, test: Condition, holds: bool) -> Iterator[Block]:
        """A new block in which a condition holds or does not."""
        block = Block(test.if_true if holds else test.if_false)
        block.may_be_inlined = test.unsure is not None
        self.blocks.append(block)
        self.doubt(test, 1)
        yield block
        self.doubt(test, -1)
        self.blocks.pop()

    def doubt(self, test: Condition, change: int) -> None:
        self.unsure_builds += change * (test.unsure == "build")
        self.unsure_types += change * (test.unsure == "type")

    def operator(self, node: tree.Expr, op: str, left: tree.Expr, right: tree.Expr) -> Type:
        one, other = self.type_of(left), self.type_of(right)
        if op in ("in", "not in"):
            return self._contains(node, left, right, one, other)
        return self.binary(node, op, calls.Given(node, [one, other], [left, right]))

    def binary(self, node: tree.Node, op: str, given: calls.Given) -> Type:
        one, other = given.positional
        classes = [cls for cls in map(class_of, (one, other)) if cls and not is_named_tuple(cls)]
        if classes and not (all(map(is_enum, classes)) and op in ("==", "!=")):
            return ANY  # the class may define the operator
        if ANY in (one, other):
            # With a number on the left, these would turn the tensor into a number.
            is_kept = other == TENSOR and op not in ("//", "%", "&", "|", "^", "<<", ">>")
            return TENSOR if one == TENSOR or is_kept else ANY
        if classes and one == other:
            return BOOL
        if op == "+" and isinstance(one, TupleType) and isinstance(other, TupleType):
            return TupleType(one.items + other.items)
        if op == "%" and one == STR:
            return STR
        return calls.call_operator(self, f"aten::{BINARY_OPERATORS[op]}", f"`{op}`", given)

    def _contains(
        self, node: tree.Expr, left: tree.Expr, right: tree.Expr, part: Type, whole: Type
    ) -> Type:
        if whole not in (ANY, MODULE) and part is not ANY and not class_of(whole):
            given = calls.Given(node, [whole, part], [right, left])
            calls.call_operator(self, "aten::__contains__", "`in`", given)
        return BOOL

    def spread(self, nodes: list[tree.Expr], hints: list[Type] | None = None) -> calls.Given:
        """The types of a list of expressions, of which some may be starred."""
        given = calls.Given(nodes[0] if nodes else self.statement)
        for index, node in enumerate(nodes):
            if isinstance(node, tree.Starred):
                parts = iteration.unpack(self, node.value, self.emit(node.value), None)
                given.exact &= parts is not None
                given.add(node, *(self.as_type(node, part) for part in parts or ()))
            else:
                given.add(node, self.type_of(node, hints[index] if hints else None))
        return given

    def _Name(self, node: tree.Name, hint: Type | None) -> Sugared:
        return attributes.name(self, node)

    def _Constant(self, node: tree.Constant, hint: Type | None) -> Sugared:
        return Const(CONSTANT_TYPES[type(node.value)], node.value)

    def _Special(self, node: tree.Special, hint: Type | None) -> Sugared:
        if node.kind == "ellipsis":
            return self.fail("syntax", node, "TorchScript supports `...` only as an index")
        return COMPLEX if node.kind == "complex" else ANY

    def _FString(self, node: tree.FString, hint: Type | None) -> Sugared:
        self.spread(node.values)
        return STR

    def _Attribute(self, node: tree.Attribute, hint: Type | None) -> Sugared:
        return attributes.select(self, node, self.emit(node.value), node.attr)

    def _Subscript(self, node: tree.Subscript, hint: Type | None) -> Sugared:
        return subscripts.read(self, node, self.emit(node.value), hint)

    def _Call(self, node: tree.Call, hint: Type | None) -> Sugared:
        return calls.call(self, node, hint)

    def _UnaryOp(self, node: tree.UnaryOp, hint: Type | None) -> Sugared:
        if node.op == "not":
            return self._as_flag(node)
        value = self.emit(node.operand)
        if isinstance(value, Const) and isinstance(value.value, int) and node.op == "-":
            return Const(INT, -value.value)
        type_ = self.as_type(node.operand, value)
        if node.op == "+" or type_ is ANY or class_of(type_):
            return ANY
        given = calls.Given(node, [type_], [node.operand])
        return calls.call_operator(self, f"aten::{UNARY_OPERATORS[node.op]}", f"`{node.op}`", given)

    def _BinOp(self, node: tree.BinOp, hint: Type | None) -> Sugared:
        return self.operator(node, node.op, node.left, node.right)

    def _BoolOp(self, node: tree.BoolOp, hint: Type | None) -> Sugared:
        return self._as_flag(node)

    def _as_flag(self, node: tree.Expr) -> Type:
        before = len(self.record.faults)
        condition(self, node)
        return BOOL if len(self.record.faults) == before else ANY

    def _Compare(self, node: tree.Compare, hint: Type | None) -> Sugared:
        if node.ops in (["is"], ["is not"]):
            return self._as_flag(node)
        pairs = zip(node.ops, node.operands, node.operands[1:], strict=False)
        types = [BOOL if "is" in op else self.operator(node, op, *pair) for op, *pair in pairs]
        return types[0] if len(types) == 1 else BOOL

    def _IfExp(self, node: tree.IfExp, hint: Type | None) -> Sugared:
        test = condition(self, node.test)
        if test.static is not None:
            return self.type_of(node.body if test.static else node.orelse, hint)
        with self.branch(test, holds=True):
            one = stored(self.type_of(node.body, hint))
        with self.branch(test, holds=False):
            other = stored(self.type_of(node.orelse, hint))
        if test.unsure is not None:
            return one if one == other else ANY
        message = f"this is `{spell(one)}` if its condition holds and `{spell(other)}` if not"
        return unified(one, other) or self.fail(
            "variable-type", node, message, node.orelse, other, one
        )

    def _Tuple(self, node: tree.Tuple, hint: Type | None) -> Sugared:
        given = self.spread(node.items)
        return TupleType(tuple(given.positional)) if given.exact else ANY

    def _List(self, node: tree.List, hint: Type | None) -> Sugared:
        wanted = _wanted(hint, LIST)
        given = self.spread(node.items)
        if not given.exact or hint is ANY:
            return ANY
        if not node.items:
            return list_of(wanted[0]) if wanted else EMPTY_LIST
        return list_of(self._item_type(given, wanted[0] if wanted else None))

    def _item_type(self, given: calls.Given, wanted: Type | None) -> Type:
        """Items of different types make a union, unless a hint says what they must be."""
        types = [stored(type_) for type_ in given.positional]
        if wanted is None:
            return reduce(lambda one, other: unified(one, other) or union((one, other)), types)
        for node, type_ in zip(given.nodes, types, strict=True):
            if not fits(type_, wanted):
                message = (
                    f"`{self.text(node)}` is `{spell(type_)}`, "
                    f"but the annotation calls for `{spell(wanted)}`"
                )
                return self.fail("variable-type", node, message, node, type_, wanted)
        return wanted

    def _Dict(self, node: tree.Dict, hint: Type | None) -> Sugared:
        wanted = _wanted(hint, DICT)
        keys, values = self.spread(list(filter(None, node.keys))), self.spread(node.values)
        if None in node.keys or hint is ANY:
            return ANY
        if not node.keys:
            return dict_of(*(wanted or (STR, TENSOR)))
        key, value = wanted or (None, None)
        return dict_of(self._item_type(keys, key), self._item_type(values, value))

    def _Comprehension(self, node: tree.Comprehension, hint: Type | None) -> Sugared:
        if node.kind == "set" or len(node.clauses) > 1 or node.clauses[0].conditions:
            return ANY
        clause, parts = node.clauses[0], list(filter(None, (node.key, node.element)))
        found = [calls.Given(node) for _ in parts]
        for item in iteration.rounds(self, clause.iter).items:
            outer, self.blocks = self.blocks, [Block(self._visible())]
            self.assign(clause.target, item, None)
            for part, given in zip(parts, found, strict=True):
                given.add(part, self.type_of(part))
            self.blocks = outer
        if not found[0].positional or hint is ANY:
            return ANY
        wanted = _wanted(hint, DICT if node.key else LIST) or (None, None)
        types = [self._item_type(*pair) for pair in zip(found, wanted, strict=False)]
        return dict_of(*types) if node.key else list_of(types[0])

    def _visible(self) -> Block:
        return Block({name: value for block in self.blocks for name, value in block.items()})

    def assign(self, target: tree.Expr, value: Sugared, source: tree.Expr | None) -> None:
        match target:
            case tree.Name():
                is_first_class = isinstance(value, Const | Variable)
                self.set_variable(
                    target,
                    self.as_type(source or target, value) if is_first_class else value,
                    source,
                )
            case tree.Attribute():
                attributes.assign(self, target, self.as_type(source or target, value), source)
            case tree.Subscript():
                subscripts.write(self, target, self.as_type(source or target, value), source)
            case tree.Tuple() | tree.List():
                if isinstance(target, tree.List):
                    value = self.fail(
                        "syntax", target, "TorchScript cannot assign to a list of names"
                    )
                parts = iteration.split(self, target.items, value, source or target)
                for inner, part in zip(target.items, parts, strict=True):
                    self.assign(
                        inner.value if isinstance(inner, tree.Starred) else inner, part, None
                    )


def _wanted(hint: Type | None, container: str) -> tuple[Type, ...]:
    """The type arguments that a hint gives to a literal of this container."""
    found = [parts for type_ in alternatives(hint or TOP) if (parts := held(type_, container))]
    return found[0] if len(found) == 1 else (ANY, ANY) if found else ()


_METHODS = tree.methods_by_node(Emitter)
