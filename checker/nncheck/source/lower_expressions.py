"""Lower libcst's expressions, and find their offsets on the way.

libcst's own position pass is four times slower than its parser. Here a cursor moves through the
text instead: each word, literal and bracket is sought in source order, so that only punctuation,
blanks and comments ever lie between the cursor and the next thing sought.
"""

import ast
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Literal

import libcst as cst

from nncheck.source import tree

_LINE_END = re.compile(r"[\r\n]|\Z")
_OPERATORS = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "FloorDivide": "//",
    "Modulo": "%", "Power": "**", "MatrixMultiply": "@", "LeftShift": "<<", "RightShift": ">>",
    "BitOr": "|", "BitAnd": "&", "BitXor": "^", "Plus": "+", "Minus": "-", "BitInvert": "~",
    "Not": "not", "LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">",
    "GreaterThanEqual": ">=", "Equal": "==", "NotEqual": "!=", "In": "in", "NotIn": "not in",
    "Is": "is", "IsNot": "is not",
}  # fmt: skip
_KEYWORD_VALUES = {"None": None, "True": True, "False": False}


def operator_text(operator: cst.CSTNode) -> str:
    return _OPERATORS[type(operator).__name__.removesuffix("Assign")]


class ExpressionLowerer:
    """The method that lowers a node has the name of the node's class, after an underscore."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self._in_annotation = False
        self.type_parameters: dict[str, tree.TypeParameter] = {}
        """Those of the generic definitions around the cursor."""
        self.definition: tree.Definition | None = None
        """The one whose body holds the cursor."""
        # Any: each method takes its own class of node.
        self._methods: dict[type, Callable[[Any], Any]] = {}

    def method_for(self, node: cst.CSTNode) -> Callable[[Any], Any]:
        kind = type(node)
        if kind not in self._methods:
            self._methods[kind] = getattr(self, f"_{kind.__name__}")
        return self._methods[kind]

    def seek(self, token: str) -> int:
        """Move past the next `token` that is not in a comment, and return where it starts."""
        while True:
            start = self.text.index(token, self.at)
            comment = self.text.find("#", self.at, start)
            if comment < 0:
                self.at = start + len(token)
                return start
            self.at = next(_LINE_END.finditer(self.text, comment)).start()

    def identifier(self, node: cst.Name) -> str:
        self.seek(node.value)
        return node.value if node.value.isascii() else unicodedata.normalize("NFKC", node.value)

    def expression(self, node: cst.BaseExpression) -> tree.Expr:
        return self._placed(node)[1]

    def optional(self, node: cst.BaseExpression | None) -> tree.Expr | None:
        return None if node is None else self._placed(node)[1]

    def annotation(self, node: cst.BaseExpression) -> tree.Expr:
        outer, self._in_annotation = self._in_annotation, True
        lowered = self.expression(node)
        self._in_annotation = outer
        return lowered

    def declared(self, node: cst.Annotation | None) -> tree.Expr | None:
        return None if node is None else self.annotation(node.annotation)

    def embedded(self, start: int, end: int) -> tree.Expr | None:
        """The annotation that stands in a string or a comment, or None if it is no expression."""
        code = self.text[start:end].strip()
        if code.count("[") + code.count("(") > 50 or len(code) > 2000:
            return None
        try:
            node = cst.parse_expression(code)
        except (cst.ParserSyntaxError, cst.CSTValidationError):
            return None
        resume, self.at = self.at, start
        lowered = self.annotation(node)
        self.at = resume
        return lowered

    def _placed(self, node: cst.BaseExpression) -> tuple[int, tree.Expr]:
        """An expression, after the offset at which it starts with its parentheses."""
        if not node.lpar:
            lowered = self.method_for(node)(node)
            return lowered.start, lowered
        starts = [self.seek("(") for _ in node.lpar]
        lowered = self.method_for(node)(node)
        ends = [self.seek(")") + 1 for _ in node.rpar]
        if isinstance(lowered, tree.Tuple):
            lowered.start, lowered.end = starts[-1], ends[0]
        return starts[0], lowered

    def _Name(self, node: cst.Name) -> tree.Expr:
        name = self.identifier(node)
        start = self.at - len(node.value)
        if name in _KEYWORD_VALUES:
            return tree.Constant(start, self.at, _KEYWORD_VALUES[name])
        if self._in_annotation and name in self.type_parameters:
            return tree.TypeVariable(start, self.at, name, self.type_parameters[name].bound)
        return tree.Name(start, self.at, name)

    def _Integer(self, node: cst.Integer) -> tree.Expr:
        return tree.Constant(self.seek(node.value), self.at, min(int(node.value, 0), 1 << 128))

    def _Float(self, node: cst.Float) -> tree.Expr:
        return tree.Constant(self.seek(node.value), self.at, float(node.value))

    def _Imaginary(self, node: cst.Imaginary) -> tree.Expr:
        return tree.Special(self.seek(node.value), self.at, "complex")

    def _Ellipsis(self, _: cst.Ellipsis) -> tree.Expr:
        return tree.Special(self.seek("..."), self.at, "ellipsis")

    def _SimpleString(self, node: cst.SimpleString) -> tree.Expr:
        start = self.seek(node.value)
        if "b" in node.prefix:
            return tree.Special(start, self.at, "bytes")
        value = node.raw_value
        if "\\" in value:
            value = ast.literal_eval(node.value)
        elif self._in_annotation:
            stop = self.at - len(node.quote)
            if inner := self.embedded(stop - len(value), stop):
                return tree.Quoted(start, self.at, inner)
        return tree.Constant(start, self.at, value)

    def _ConcatenatedString(self, node: cst.ConcatenatedString) -> tree.Expr:
        outer, self._in_annotation = self._in_annotation, False
        left, right = self.expression(node.left), self.expression(node.right)
        self._in_annotation = outer
        if isinstance(left, tree.Special):
            return tree.Special(left.start, right.end, left.kind)
        if isinstance(left, tree.Constant) and isinstance(right, tree.Constant):
            return tree.Constant(left.start, right.end, f"{left.value}{right.value}")
        joined = tree.FString(left.start, right.end, [], [], [""])
        for part in (left, right):
            if isinstance(part, tree.FString):
                joined.formatted += [len(joined.values) + index for index in part.formatted]
                joined.values += part.values
                joined.texts[-1:] = [joined.texts[-1] + part.texts[0], *part.texts[1:]]
            elif isinstance(part, tree.Constant):
                joined.texts[-1] += str(part.value)
        return joined

    def _FormattedString(self, node: cst.FormattedString) -> tree.Expr:
        lowered = tree.FString(self.seek(node.start), 0, [], [], [""])
        self._fields(node.parts, lowered)
        lowered.end = self.seek(node.end) + len(node.end)
        return lowered

    def _TemplatedString(self, node: cst.FormattedString) -> tree.Expr:
        return tree.Special(self._FormattedString(node).start, self.at, "template")

    def _fields(self, parts: Sequence[Any], into: tree.FString) -> None:
        for part in parts:  # Any: the parts of f-strings and of t-strings share no base class
            if not hasattr(part, "expression"):
                self.at = self.text.index(part.value, self.at) + len(part.value)
                into.texts[-1] += part.value
                continue
            self.seek("{")
            if part.conversion or part.format_spec or part.equal:
                into.formatted.append(len(into.values))
            into.values.append(self.expression(part.expression))
            into.texts.append("")
            if part.conversion:
                self.seek(part.conversion)
            if part.format_spec is not None:
                self.seek(":")
                self._fields(part.format_spec, into)
            self.seek("}")

    def _Attribute(self, node: cst.Attribute) -> tree.Expr:
        start, value = self._placed(node.value)
        name = self.identifier(node.attr)
        return tree.Attribute(start, self.at, value, name)

    def _Subscript(self, node: cst.Subscript) -> tree.Expr:
        start, value = self._placed(node.value)
        self.seek("[")
        outer = self._in_annotation
        self._in_annotation = outer and not (tree.dotted(value) or "").endswith("Literal")
        items = [self.method_for(element.slice)(element.slice) for element in node.slice]
        self._in_annotation = outer
        single = len(items) == 1 and not isinstance(node.slice[0].comma, cst.Comma)
        index = items[0] if single else tree.Tuple(items[0].start, self.at, items)
        return tree.Subscript(start, self.seek("]") + 1, value, index)

    def _Index(self, node: cst.Index) -> tree.Expr:
        return self._starred(node.value) if node.star else self.expression(node.value)

    def _Slice(self, node: cst.Slice) -> tree.Expr:
        lower = self.optional(node.lower)
        colon = self.seek(":")
        upper = self.optional(node.upper)
        if isinstance(node.second_colon, cst.Colon):
            self.seek(":")
        step = self.optional(node.step)
        return tree.Slice(lower.start if lower else colon, self.at, lower, upper, step)

    def _starred(self, node: cst.BaseExpression) -> tree.Expr:
        start = self.seek("*")
        value = self.expression(node)
        return tree.Starred(start, self.at, value)

    def _StarredElement(self, node: cst.StarredElement) -> tree.Expr:
        return self._starred(node.value)

    def arguments(self, nodes: Sequence[cst.Arg]) -> tuple[list[tree.Expr], list[tree.Keyword]]:
        args, keywords = [], []
        for node in nodes:
            if node.keyword is None and node.star != "**":
                args.append(self._starred(node.value) if node.star else self.expression(node.value))
                continue
            name = self.identifier(node.keyword) if node.keyword else None
            start = self.at - len(node.keyword.value) if node.keyword else self.seek("**")
            value = self.expression(node.value)
            keywords.append(tree.Keyword(start, self.at, name, value))
        return args, keywords

    def _Call(self, node: cst.Call) -> tree.Expr:
        start, func = self._placed(node.func)
        self.seek("(")
        args, keywords = self.arguments(node.args)
        return tree.Call(start, self.seek(")") + 1, func, args, keywords)

    def _UnaryOperation(self, node: cst.UnaryOperation) -> tree.Expr:
        op = operator_text(node.operator)
        start = self.seek(op)
        operand = self.expression(node.expression)
        return tree.UnaryOp(start, self.at, op, operand)

    def _BinaryOperation(self, node: cst.BinaryOperation) -> tree.Expr:
        start, left = self._placed(node.left)
        self.seek(op := operator_text(node.operator))
        right = self.expression(node.right)
        return tree.BinOp(start, self.at, left, op, right)

    def _BooleanOperation(self, node: cst.BooleanOperation) -> tree.Expr:
        start, left = self._placed(node.left)
        op: Literal["and", "or"] = "and" if isinstance(node.operator, cst.And) else "or"
        self.seek(op)
        right = self.expression(node.right)
        return tree.BoolOp(start, self.at, left, op, right)

    def _Comparison(self, node: cst.Comparison) -> tree.Expr:
        start, left = self._placed(node.left)
        operands, ops = [left], []
        for target in node.comparisons:
            ops.append(operator_text(target.operator))
            for word in ops[-1].split():
                self.seek(word)
            operands.append(self.expression(target.comparator))
        return tree.Compare(start, self.at, operands, ops)

    def _IfExp(self, node: cst.IfExp) -> tree.Expr:
        start, body = self._placed(node.body)
        self.seek("if")
        test = self.expression(node.test)
        self.seek("else")
        orelse = self.expression(node.orelse)
        return tree.IfExp(start, self.at, test, body, orelse)

    def _elements(self, nodes: Sequence[cst.BaseElement]) -> list[tuple[int, tree.Expr]]:
        return [self._placed(n if isinstance(n, cst.StarredElement) else n.value) for n in nodes]

    def _Tuple(self, node: cst.Tuple) -> tree.Expr:
        placed = self._elements(node.elements)
        return tree.Tuple(placed[0][0] if placed else 0, self.at, [item for _, item in placed])

    def _List(self, node: cst.List) -> tree.Expr:
        start = self.seek("[")
        items = [item for _, item in self._elements(node.elements)]
        return tree.List(start, self.seek("]") + 1, items)

    def _Set(self, node: cst.Set) -> tree.Expr:
        start = self.seek("{")
        items = [item for _, item in self._elements(node.elements)]
        return tree.Set(start, self.seek("}") + 1, items)

    def _Dict(self, node: cst.Dict) -> tree.Expr:
        start = self.seek("{")
        keys, values = [], []
        for element in node.elements:
            keys.append(self.optional(getattr(element, "key", None)))
            values.append(self.expression(element.value))
        return tree.Dict(start, self.seek("}") + 1, keys, values)

    def _clauses(self, node: cst.CompFor | None) -> list[tree.Clause]:
        clauses = []
        while node is not None:
            start = self.seek("for")
            target = self.expression(node.target)
            self.seek("in")
            source = self.expression(node.iter)
            conditions = []
            for condition in node.ifs:
                self.seek("if")
                conditions.append(self.expression(condition.test))
            clauses.append(tree.Clause(start, self.at, target, source, conditions))
            node = node.inner_for_in
        return clauses

    def _GeneratorExp(self, node: cst.GeneratorExp) -> tree.Expr:
        start, element = self._placed(node.elt)
        clauses = self._clauses(node.for_in)
        return tree.Comprehension(start, self.at, "generator", None, element, clauses)

    def _ListComp(self, node: cst.ListComp) -> tree.Expr:
        start = self.seek("[")
        element, clauses = self.expression(node.elt), self._clauses(node.for_in)
        return tree.Comprehension(start, self.seek("]") + 1, "list", None, element, clauses)

    def _SetComp(self, node: cst.SetComp) -> tree.Expr:
        start = self.seek("{")
        element, clauses = self.expression(node.elt), self._clauses(node.for_in)
        return tree.Comprehension(start, self.seek("}") + 1, "set", None, element, clauses)

    def _DictComp(self, node: cst.DictComp) -> tree.Expr:
        start = self.seek("{")
        key, element = self.expression(node.key), self.expression(node.value)
        clauses = self._clauses(node.for_in)
        return tree.Comprehension(start, self.seek("}") + 1, "dict", key, element, clauses)

    def parameters(self, node: cst.Parameters) -> list[tree.Parameter]:
        groups: dict[Literal["positional", "ordinary", "keyword", "*", "**"], Sequence[object]] = {
            "positional": node.posonly_params,
            "ordinary": node.params,
            "*": [node.star_arg],
            "keyword": node.kwonly_params,
            "**": [node.star_kwarg],
        }
        lowered = []
        for kind, group in groups.items():
            for item in group:
                if isinstance(item, cst.Param):
                    name = self.identifier(item.name)
                    start = self.at - len(item.name.value)
                    annotation = self.declared(item.annotation)
                    default = self.optional(item.default)
                    lowered.append(tree.Parameter(start, self.at, name, kind, annotation, default))
        return lowered

    def _Lambda(self, node: cst.Lambda) -> tree.Expr:
        start = self.seek("lambda")
        parameters = self.parameters(node.params)
        around, self.definition = self.definition, None
        body, self.definition = self.expression(node.body), around
        return tree.Lambda(start, self.at, parameters, body)

    def _NamedExpr(self, node: cst.NamedExpr) -> tree.Expr:
        target, value = self.expression(node.target), self.expression(node.value)
        return tree.NamedExpr(target.start, self.at, target, value)

    def _Await(self, node: cst.Await) -> tree.Expr:
        start = self.seek("await")
        value = self.expression(node.expression)
        return tree.Suspend(start, self.at, "await", value)

    def _Yield(self, node: cst.Yield) -> tree.Expr:
        start = self.seek("yield")
        if isinstance(self.definition, tree.FunctionDef):
            self.definition.yields = True
        if isinstance(node.value, cst.From):
            self.seek("from")
        value = self.optional(node.value.item if isinstance(node.value, cst.From) else node.value)
        return tree.Suspend(start, self.at, "yield", value)
