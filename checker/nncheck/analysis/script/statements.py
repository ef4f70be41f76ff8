"""Type the statements of one function."""

from collections.abc import Sequence

from nncheck.analysis.index.matching import converted, fits, stored, unified
from nncheck.analysis.names.scopes import Site, bound_names, nested_statements
from nncheck.analysis.script import calls, iteration
from nncheck.analysis.script.conditions import Condition, condition
from nncheck.analysis.script.context import Broken
from nncheck.analysis.script.expressions import Emitter
from nncheck.analysis.script.model import Sugared
from nncheck.facts.operators import Argument
from nncheck.facts.script_limits import IN_PLACE_OPERATORS, UNSUPPORTED_AUGMENTED
from nncheck.facts.script_types import LIST, held
from nncheck.source import tree
from nncheck.types import ANY, NONE, TENSOR, Type, spell


class Body(Emitter):
    def compile(self, arguments: Sequence[Argument], declared: Type | None) -> Type:
        """The function's result: the declared one, or the one that its `return`s agree on."""
        self._declared = self._result = declared
        self._is_unrolling = False
        function = self.function
        self.blocks[0].update({argument.name: argument.type for argument in arguments})
        if self.owner is not None and function.node.parameters:
            is_class = "builtins.classmethod" in function.decorators
            self.blocks[0][function.node.parameters[0].name] = ANY if is_class else self.owner
        self._block(function.body)
        if not self.blocks[0].exits:
            self._fall_off()
        # What is inferred past a fault may only follow from it, and would spread to the callers.
        if declared is None and self.record.faults:
            return ANY
        # A method that only raises is abstract, and stands for its overrides.
        return self._result or (ANY if self.owner else NONE)

    def _fall_off(self) -> None:
        node, self.statement = self.function.node, self.function.node
        self.saw_absence = False
        is_refused = any(fault.kind == "syntax" for fault in self.record.faults)
        if self.is_unsure or is_refused:
            self._result = self._declared or ANY
        elif self._declared is None:
            self._give(node, NONE, None)
        elif self._declared not in (NONE, ANY) and node.returns is not None:
            message = (
                f"`{node.name}` is annotated `{spell(self._declared)}`, "
                "but can end without a `return`"
            )
            self.fail(
                "return", node.returns, message, declaration=Site(self.function, node.returns)
            )

    def _block(self, body: Sequence[tree.Stmt]) -> None:
        for statement in body:
            if self.blocks[-1].exits:
                return
            self._begin(statement)
            self._statement(statement)

    def _begin(self, statement: tree.Stmt) -> None:
        self.statement, self.saw_unknown, self.saw_absence = statement, False, False
        self._faults_before = len(self.record.faults)

    def _end(self) -> None:
        """Note that a statement, or the header of one, has passed, or at least lacks nothing."""
        faults = self.record.faults[self._faults_before :]
        is_excused = self.saw_absence and (self.is_unsure or bool(faults))
        if self.owner and not is_excused and not any(fault.is_about_absence for fault in faults):
            site, is_typed = Site(self.function, self.statement), not (faults or self.saw_unknown)
            self.record.passed[site] = self.record.passed.get(site, False) or is_typed

    def _statement(self, node: tree.Stmt) -> None:
        match node:
            case tree.Assign():
                value = self.emit(node.value)
                for target in node.targets:
                    self.assign(target, value, node.value)
            case tree.Return():
                type_ = self.type_of(node.value, self._declared) if node.value else NONE
                self._give(node, type_, node.value)
            case tree.If():
                self._if(condition(self, node.test), node.body, node.orelse)
                return
            case tree.ExprStmt():
                self.emit(node.value)
            case tree.AugAssign():
                self._augment(node)
            case tree.AnnAssign():
                self._declare(node)
            case tree.For():
                self._for(node)
                return
            case tree.While():
                condition(self, node.test)
                self._loop(node.body, may_be_inlined=False)
                return
            case tree.With():
                for item in node.items:
                    if self.emit(item.context) in (NONE, TENSOR):
                        message = (
                            f"`{self.text(item.context)}` is not a context manager in TorchScript"
                        )
                        self.fail("python-call", item.context, message)
                self.blocks[-1].update(dict.fromkeys(bound_names(node), ANY))
                self._end()
                self._block(node.body)
                return
            case tree.Assert():
                self._assert(node)
            case tree.Raise():
                if node.exception is not None:
                    self.emit(node.exception)
                self.blocks[-1].exits = True
            case tree.Simple(keyword="break" | "continue") if self._is_unrolling:
                message = (
                    "TorchScript unrolls a loop over modules or a tuple, "
                    f"so it cannot hold `{node.keyword}`"
                )
                self.fail("syntax", node, message)
            case tree.Delete(target=tree.Name(id=name)):
                self.blocks[-1].pop(name, None)
            case tree.TypeAlias():
                self.blocks[-1][node.name] = ANY
            case tree.Try() | tree.Match() | tree.Import() | tree.FunctionDef() | tree.ClassDef():
                names = [name for inner in nested_statements([node]) for name in bound_names(inner)]
                self.blocks[-1].update(dict.fromkeys(names, ANY))
        self._end()

    def _give(self, node: tree.Node, type_: Type, source: tree.Expr | None) -> None:
        self.blocks[-1].exits = True
        name, declared, returns = self.function.name, self._declared, self.function.node.returns
        if declared is None:
            type_, before = stored(type_), self._result
            self._result = type_ if before is None else unified(before, type_)
            if before is not None and before != type_ and self.is_unsure:
                self._result = ANY
            elif before is not None and self._result is None:
                message = (
                    f"`{name}` returns `{spell(type_)}` here, but `{spell(before)}` further up"
                )
                self._result = self.fail("return", node, message, source, type_, before)
        elif not fits(converted(type_, declared), declared):
            message = (
                f"`{name}` is annotated `{spell(declared)}`, but returns `{spell(stored(type_))}`"
            )
            declaration = Site(self.function, returns) if returns else None
            self.fail("return", node, message, source, stored(type_), declared, declaration)

    def _if(self, test: Condition, body: Sequence[tree.Stmt], orelse: Sequence[tree.Stmt]) -> None:
        self._end()
        if test.static is not None:
            self.blocks[-1].update(test.if_true if test.static else test.if_false)
            self._block(body if test.static else orelse)
            return
        with self.branch(test, holds=True) as one:
            self._block(body)
        with self.branch(test, holds=False) as other:
            self._block(orelse)
        self.merge(one, other)
        returns = any(isinstance(s, tree.Return) for s in nested_statements([*body, *orelse]))
        if one.exits != other.exits and returns:
            self.doubt(test, 1)  # if that arm is the one that is kept, the rest is not compiled

    def _assert(self, node: tree.Assert) -> None:
        test = condition(self, node.test)
        if node.message is not None and test.static is not True:
            with self.branch(test, holds=False):
                self.type_of(node.message)
        self.blocks[-1].update(test.if_true)
        self.blocks[-1].exits = test.static is False

    def _declare(self, node: tree.AnnAssign) -> None:
        declared, target = self.annotation(node.annotation), node.target
        if node.value is None:
            return
        actual, name = self.type_of(node.value, declared), self.text(target)
        if not isinstance(target, tree.Name):
            self.assign(target, declared, node.value)
            return
        outer = self.find(target.id, skip=1)
        is_defined = outer not in (None, ANY) and not isinstance(outer, Broken)
        if is_defined and not self.blocks[-1].may_be_inlined:
            self.fail(
                "variable-type",
                target,
                f"`{name}` exists outside this block, so it cannot be annotated here",
            )
        elif not fits(actual, declared):
            message = (
                f"`{name}` is annotated `{spell(declared)}`, "
                f"but is assigned `{spell(stored(actual))}`"
            )
            site = Site(self.function, node.annotation)
            self.fail("variable-type", target, message, node.value, stored(actual), declared, site)
        self.blocks[-1][target.id] = declared

    def _augment(self, node: tree.AugAssign) -> None:
        old, change = self.type_of(node.target), self.type_of(node.value)
        given = calls.Given(node, [old, change], [node.target, node.value])
        if node.op in UNSUPPORTED_AUGMENTED:
            return
        if (old == TENSOR or held(old, LIST)) and node.op in IN_PLACE_OPERATORS:
            calls.call_operator(
                self, f"aten::{IN_PLACE_OPERATORS[node.op]}", f"`{node.op}=`", given
            )
            return
        result = self.binary(node, node.op, given)
        if not isinstance(node.target, tree.Subscript):
            self.assign(node.target, result, node.value)

    def _for(self, node: tree.For) -> None:
        items, is_unrolled = iteration.rounds(self, node.iter)
        if not is_unrolled:
            self._loop(node.body, is_unrolled is None, node.target, items[0] if items else ANY)
            return
        outer, self._is_unrolling = self._is_unrolling, True
        for item in items:
            self._begin(node)
            self.assign(node.target, item, None)
            self._end()
            self._block(node.body)
        self._is_unrolling = outer

    def _loop(
        self,
        body: Sequence[tree.Stmt],
        may_be_inlined: bool,
        target: tree.Expr | None = None,
        item: Sugared = ANY,
    ) -> None:
        """The variables from outside keep their types, and new ones are lost."""
        outer, self._is_unrolling = self._is_unrolling, False
        with self.branch(Condition(), holds=True) as block:
            block.may_be_inlined = may_be_inlined
            if target is not None:
                self.assign(target, item, None)
            self._end()
            self._block(body)
        self._is_unrolling = outer
        for name, value in block.items():
            if may_be_inlined and self.find(name) != value:
                self.blocks[-1][name] = ANY
