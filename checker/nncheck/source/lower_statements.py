"""Lower libcst's statements."""

import re
from collections.abc import Sequence

import libcst as cst

from nncheck.source import tree
from nncheck.source.lower_expressions import ExpressionLowerer, operator_text

_TYPE_COMMENT = re.compile(r"# type:(?! ?ignore)[ \t]*([^#\r\n]*)")
_COMMENTS_AND_BLANKS = re.compile(r"(?:\s+|#[^\r\n]*)*")
_DOCSTRING = re.compile(r'(?s)[rR]?(?:""".*?"""|' + r"'''.*?''')")


class Lowerer(ExpressionLowerer):
    def statements(self, nodes: Sequence[cst.CSTNode]) -> list[tree.Stmt]:
        lowered: list[tree.Stmt] = []
        around = self.type_parameters
        for line in nodes:
            for node in line.body if isinstance(line, cst.SimpleStatementLine) else (line,):
                lowered.append(self.method_for(node)(node))
                self.type_parameters = around
        return lowered

    def _clause(self, keyword: str, node: cst.Else | cst.Finally | None) -> list[tree.Stmt]:
        if node is None:
            return []
        self.seek(keyword)
        return self.statements(node.body.body)

    def _skip(self, node: cst.CSTNode) -> list[str]:
        """Move past a pattern, and return the names that it binds."""
        if isinstance(node, cst.BaseExpression):
            self.expression(node)
            return []
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        bound = [name.value] if isinstance(name, cst.Name) else []
        if isinstance(node, cst.MatchAs) and node.pattern is not None:
            bound += self._skip(node.pattern)
            self.seek("as")
            self.seek(bound[0])
            return bound
        return bound + [name for child in node.children for name in self._skip(child)]

    def _Expr(self, node: cst.Expr) -> tree.Stmt:
        start, value = self._placed(node.value)
        if isinstance(value, tree.Constant) and isinstance(value.value, str):
            value.value = ""  # docstrings would be a third of the cache
        return tree.ExprStmt(start, self.at, value)

    def _note_write(self, target: tree.Expr) -> None:
        function = self.definition
        if type(target) is tree.Name or not isinstance(function, tree.FunctionDef):
            return
        for node in tree.walk(target, skip=(tree.Attribute, tree.Subscript)):
            if isinstance(node, tree.Attribute):
                function.attribute_writes.append(node.attr)
                match node.value:
                    case tree.Attribute(attr="__class__") | tree.Call(func=tree.Name(id="type")):
                        function.class_writes.append(node.attr)

    def _Assign(self, node: cst.Assign) -> tree.Stmt:
        placed = [self._placed(target.target) for target in node.targets]
        value = self.expression(node.value)
        for _, target in placed:
            self._note_write(target)
        return tree.Assign(placed[0][0], self.at, [target for _, target in placed], value)

    def _AnnAssign(self, node: cst.AnnAssign) -> tree.Stmt:
        start, target = self._placed(node.target)
        annotation, value = self.annotation(node.annotation.annotation), self.optional(node.value)
        self._note_write(target)
        return tree.AnnAssign(start, self.at, target, annotation, value)

    def _AugAssign(self, node: cst.AugAssign) -> tree.Stmt:
        start, target = self._placed(node.target)
        self.seek("=")
        value = self.expression(node.value)
        self._note_write(target)
        return tree.AugAssign(start, self.at, target, operator_text(node.operator), value)

    def _Return(self, node: cst.Return) -> tree.Stmt:
        start, value = self.seek("return"), self.optional(node.value)
        return tree.Return(start, self.at, value)

    def _Raise(self, node: cst.Raise) -> tree.Stmt:
        start, exception = self.seek("raise"), self.optional(node.exc)
        if node.cause is not None:
            self.seek("from")
            self.expression(node.cause.item)
        return tree.Raise(start, self.at, exception)

    def _Assert(self, node: cst.Assert) -> tree.Stmt:
        start = self.seek("assert")
        test, message = self.expression(node.test), self.optional(node.msg)
        return tree.Assert(start, self.at, test, message)

    def _Del(self, node: cst.Del) -> tree.Stmt:
        start, target = self.seek("del"), self.expression(node.target)
        return tree.Delete(start, self.at, target)

    def _Pass(self, _: cst.Pass) -> tree.Stmt:
        return tree.Simple(self.seek("pass"), self.at, "pass", [])

    def _Break(self, _: cst.Break) -> tree.Stmt:
        return tree.Simple(self.seek("break"), self.at, "break", [])

    def _Continue(self, _: cst.Continue) -> tree.Stmt:
        return tree.Simple(self.seek("continue"), self.at, "continue", [])

    def _Global(self, node: cst.Global) -> tree.Stmt:
        start, names = self.seek("global"), [self.identifier(item.name) for item in node.names]
        if self.definition is not None:
            self.definition.global_names += names
        return tree.Simple(start, self.at, "global", names)

    def _Nonlocal(self, node: cst.Nonlocal) -> tree.Stmt:
        start, names = self.seek("nonlocal"), [self.identifier(item.name) for item in node.names]
        return tree.Simple(start, self.at, "nonlocal", names)

    def _TypeAlias(self, node: cst.TypeAlias) -> tree.Stmt:
        start, name = self.seek("type"), self.identifier(node.name)
        parameters, value = self._declare(node.type_parameters), self.annotation(node.value)
        return tree.TypeAlias(start, self.at, name, parameters, value)

    def _declare(self, node: cst.TypeParameters | None) -> list[tree.TypeParameter]:
        """Lower type parameters, and keep them in sight until their statement ends."""
        lowered = []
        for item in node.params if node else ():
            name = self.identifier(item.param.name)
            start = self.at - len(item.param.name.value)
            given = getattr(item.param, "bound", None), item.default
            bound, default = (self.annotation(part) if part else None for part in given)
            is_variadic = not isinstance(item.param, cst.TypeVar)
            lowered.append(tree.TypeParameter(start, self.at, name, is_variadic, bound, default))
            self.type_parameters = self.type_parameters | {name: lowered[-1]}
        if node is not None:
            self.seek("]")
        return lowered

    def _alias(self, node: cst.ImportAlias) -> tree.Alias:
        name, asname = self.expression(node.name), None
        if node.asname is not None:
            self.seek("as")
            asname = tree.dotted(self.expression(node.asname.name))
        return tree.Alias(name.start, self.at, tree.dotted(name) or "", asname)

    def _Import(self, node: cst.Import) -> tree.Stmt:
        start, names = self.seek("import"), [self._alias(alias) for alias in node.names]
        return tree.Import(start, self.at, None, names)

    def _ImportFrom(self, node: cst.ImportFrom) -> tree.Stmt:
        start = self.seek("from")
        name = node.module and tree.dotted(self.expression(node.module))
        self.seek("import")
        if isinstance(node.names, cst.ImportStar):
            names = [tree.Alias(self.seek("*"), self.at, "*", None)]
        else:
            names = [self._alias(alias) for alias in node.names]
        if node.rpar:
            self.seek(")")
        return tree.Import(start, self.at, "." * len(node.relative) + (name or ""), names)

    def _If(self, node: cst.If, keyword: str = "if") -> tree.Stmt:
        start, test, end = self.seek(keyword), self.expression(node.test), self.at
        body = self.statements(node.body.body)
        if isinstance(node.orelse, cst.If):
            return tree.If(start, end, test, body, [self._If(node.orelse, "elif")])
        return tree.If(start, end, test, body, self._clause("else", node.orelse))

    def _For(self, node: cst.For) -> tree.Stmt:
        start, target = self.seek("for"), self.expression(node.target)
        self.seek("in")
        source, end = self.expression(node.iter), self.at
        body = self.statements(node.body.body)
        return tree.For(start, end, target, source, body, self._clause("else", node.orelse))

    def _While(self, node: cst.While) -> tree.Stmt:
        start, test, end = self.seek("while"), self.expression(node.test), self.at
        body = self.statements(node.body.body)
        return tree.While(start, end, test, body, self._clause("else", node.orelse))

    def _With(self, node: cst.With) -> tree.Stmt:
        start, items = self.seek("with"), []
        if isinstance(node.lpar, cst.LeftParen):
            self.seek("(")
        for item in node.items:
            context, target = self.expression(item.item), None
            if item.asname is not None:
                self.seek("as")
                target = self.expression(item.asname.name)
            items.append(tree.WithItem(context.start, self.at, context, target))
        return tree.With(start, self.at, items, self.statements(node.body.body))

    def _Try(self, node: cst.Try) -> tree.Stmt:
        start, end = self.seek("try"), self.at
        body, handlers = self.statements(node.body.body), []
        for handler in node.handlers:
            first, names = self.seek("except"), []
            caught = self.optional(handler.type)
            catches = [*map(tree.last_name, getattr(caught, "items", [caught]))]
            if handler.name is not None:
                self.seek("as")
                names.append(tree.dotted(self.expression(handler.name.name)) or "")
            end_of_header, handled = self.at, self.statements(handler.body.body)
            handlers.append(tree.Branch(first, end_of_header, names, handled, catches))
        orelse = self._clause("else", node.orelse)
        return tree.Try(start, end, body, handlers, orelse, self._clause("finally", node.finalbody))

    _TryStar = _Try

    def _Match(self, node: cst.Match) -> tree.Stmt:
        start, subject, end = self.seek("match"), self.expression(node.subject), self.at
        cases = []
        for case in node.cases:
            first, names = self.seek("case"), self._skip(case.pattern)
            if case.guard is not None:
                self.seek("if")
                self.expression(case.guard)
            self.seek(":")
            is_bare = isinstance(case.pattern, cst.MatchAs) and not (
                case.pattern.pattern or case.guard
            )
            end_of_header, body = self.at, self.statements(case.body.body)
            cases.append(tree.Branch(first, end_of_header, names, body, [""] * is_bare))
        return tree.Match(start, end, subject, cases)

    def _header(
        self, node: cst.FunctionDef | cst.ClassDef, keyword: str
    ) -> tuple[int, int, str, list[tree.Expr], list[tree.TypeParameter]]:
        decorators = [self.expression(item.decorator) for item in node.decorators]
        self.seek(keyword)
        name, end = self.identifier(node.name), self.at
        start = end - len(node.name.value)
        return start, end, name, decorators, self._declare(node.type_parameters)

    def _ClassDef(self, node: cst.ClassDef) -> tree.Stmt:
        header = self._header(node, "class")
        if isinstance(node.lpar, cst.LeftParen):
            self.seek("(")
        bases, keywords = self.arguments([*node.bases, *node.keywords])
        return self._with_body(tree.ClassDef(*header, [], [], False, bases, keywords), node.body)

    def _with_body(self, definition: tree.Definition, suite: cst.BaseSuite) -> tree.Stmt:
        around, self.definition = self.definition, definition
        definition.raw_body, self.definition = self.statements(suite.body), around
        if around is not None:
            around.global_names += definition.global_names
        return definition

    def _FunctionDef(self, node: cst.FunctionDef) -> tree.Stmt:
        header = self._header(node, "def")
        self.seek("(")
        parameters, closing = self.parameters(node.params), self.seek(")") + 1
        returns = self.declared(node.returns)
        is_async = node.asynchronous is not None
        function = tree.FunctionDef(
            *header, [], [], False, parameters, closing, returns, None, is_async, False, [], []
        )
        self.seek(":")
        if returns is None and not any(parameter.annotation for parameter in parameters):
            self._read_type_comments(function)
        self._with_body(function, node.body)
        function.attribute_writes = sorted(set(function.attribute_writes))
        return function

    def _read_type_comments(self, function: tree.FunctionDef) -> None:
        """TorchScript also reads a signature comment that follows the docstring."""
        stop = self.at
        for pattern in (_COMMENTS_AND_BLANKS, _DOCSTRING, _COMMENTS_AND_BLANKS):
            stop = match.end() if (match := pattern.match(self.text, stop)) else stop
        comments = list(_TYPE_COMMENT.finditer(self.text, function.end, stop))
        whole = next((comment for comment in comments if "->" in comment[1]), None)
        if whole is None:
            return
        arrow = self.text.index("->", whole.start())
        listed = self.embedded(whole.start(1), arrow)
        types = list(listed.items) if isinstance(listed, tree.Tuple) else [listed]
        if isinstance(listed, tree.Special):
            types = [self.embedded(*c.span(1)) for c in comments if c.start() < function.closing]
        function.returns = self.embedded(arrow + 2, whole.end())
        spare = len(function.parameters) - len(types)
        receiver = spare == 1 and function.parameters[0].name in ("self", "cls")
        fits = (spare == 0 or receiver) and function.returns is not None and None not in types
        function.type_comment = tree.TypeComment(whole.start(), whole.end(), fits)
        if fits:
            for parameter, annotation in zip(function.parameters[spare:], types, strict=True):
                parameter.annotation = annotation
