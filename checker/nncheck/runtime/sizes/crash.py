"""Read from an error's traceback which modules were running, and what failed on which values."""

import ast
import dis
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from types import FrameType, ModuleType, TracebackType
from typing import Any

from torch import Tensor
from torch.nn import Module, functional

from nncheck.facts.runtime import MEMBER_TABLES, SIZE_ERROR
from nncheck.runtime.census import receiver_of
from nncheck.runtime.class_code import callee
from nncheck.runtime.files import NoSource, source_file
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import Scope, absolute

_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("sub", "-"),
    ast.Mult: ("mul", "*"),
    ast.Div: ("div", "/"),
    ast.MatMult: ("matmul", "@"),
}
_ALIASES = {"axis": "dim", "size": "shape", "dims": "shape"}
_POSITIONS = {"dim": 1, "shape": 1, "other": 1, "target": 1, "weight": 1, "groups": 6}


@dataclass(frozen=True, slots=True)
class Operation:
    """A function, a method or an operator of torch's. An argument that is not known is `None`."""

    name: str
    arguments: Sequence[object]

    @classmethod
    def of(cls, name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> "Operation":
        """The keywords that rules read go to their usual positions, and the others last."""
        arguments, others = list(args), []
        for keyword, value in kwargs.items():
            position = _POSITIONS.get(_ALIASES.get(keyword, keyword), -1)
            if position >= len(arguments) > 0:
                arguments += [*[None] * (position - len(arguments)), value]
            else:
                others.append(value)
        return cls(name, [*arguments, *others])


class Crash:
    def __init__(self, error: BaseException, scope: Scope) -> None:
        self.error = error
        self._scope = scope
        self._steps: list[TracebackType] = []
        step = error.__traceback__
        while step:
            self._steps.append(step)
            step = step.tb_next
        self._frames = [step.tb_frame for step in self._steps]

    @cached_property
    def place(self) -> Place | None:
        """The innermost line of the user's."""
        own = [step for step in self._steps if self._is_users(step.tb_frame)]
        if not own:
            return None
        return Place(absolute(own[-1].tb_frame.f_code.co_filename), own[-1].tb_lineno)

    @cached_property
    def modules(self) -> list[Module]:
        """Those whose methods were running, outermost first."""
        return [each for each in map(receiver_of, self._frames) if each is not None]

    @cached_property
    def calls(self) -> list[tuple[Module, Any, Any]]:
        """Each running module, outermost first, with the `args` and `kwargs` that it was given."""
        return [
            (module, frame.f_locals["args"], frame.f_locals["kwargs"])
            for frame in self._frames
            if frame.f_code is Module._wrapped_call_impl.__code__
            and (module := receiver_of(frame)) is not None
        ]

    def is_deliberate(self) -> bool:
        """Whether a `raise` or an assertion of the program's or of a model's gave the error."""
        if self._frames[-1].f_code.co_name == "_assert":
            return True
        return self._site is self._steps[-1] and self._instruction == "RAISE_VARARGS"

    @cached_property
    def complaint(self) -> str | None:
        """The first line of the message, if that is about sizes.

        A library may raise its error anew, with an introduction, so the older one is read too.
        """
        older = self.error.__context__
        is_reworded = type(older) is type(self.error) and str(older) in str(self.error)
        first = next(iter(str(older if is_reworded else self.error).strip().splitlines()), "")
        return first if SIZE_ERROR.search(first) else None

    def layer(self) -> tuple[Module, list[object]] | None:
        """The layer of torch's in whose own code the error arose, and its arguments."""
        for index, frame in reversed(list(enumerate(self._frames))):
            if not in_torch(frame) or frame.f_code.co_name == "_wrapped_call_impl":
                break
            if frame.f_code.co_name == "forward" and (layer := receiver_of(frame)) is not None:
                given, caller = frame.f_locals, self._frames[index - 1].f_locals
                names = _parameters(frame)[1:]
                if receiver_of(self._frames[index - 1]) is layer and "forward_call" in caller:
                    # `forward` may have rebound its parameters.
                    given = {**given, **dict(zip(names, caller["args"], strict=False))}
                    given |= caller["kwargs"]
                return layer, [given.get(name) for name in names]
        return None

    def unpacked(self) -> tuple[Tensor, int] | None:
        """The tensor whose sizes could not be unpacked, and into how many variables."""
        if self._site is not self._steps[-1] or self._instruction != "UNPACK_SEQUENCE":
            return None
        for node in self._nodes_of_site():
            match node:
                case ast.Assign(
                    [ast.Tuple(targets) | ast.List(targets) as target],
                    ast.Attribute(sized, "shape") | ast.Call(ast.Attribute(sized, "size"), []),
                ) if target is self._node and isinstance(tensor := self._value(sized), Tensor):
                    return tensor, len(targets)
        return None

    def functional(self) -> Operation | None:
        """The call that failed, if it is of a Python function in `torch.nn.functional`."""
        called = self._site and self._site.tb_next
        if not called or (frame := called.tb_frame).f_globals is not vars(functional):
            return None
        return Operation(frame.f_code.co_name, list(map(frame.f_locals.get, _parameters(frame))))

    def operation(self) -> Operation | None:
        """What failed, as far as the frames still have its arguments."""
        if called := self.functional():
            return called
        match node := self._node:
            case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
                name = _OPERATORS.get(type(op), ("", ""))[0]
                return Operation(name, [self._value(left), self._value(right)])
            case ast.Call(function, args, keywords):
                values = list(map(self._value, args))
                if isinstance(function, ast.Attribute):
                    receiver = self._value(function.value)
                    values[:0] = [] if isinstance(receiver, ModuleType) else [receiver]
                named = {each.arg or "": self._value(each.value) for each in keywords}
                return Operation.of(callee(node), values, named)
        return None

    def symbol(self) -> str | None:
        """That of the operator that failed."""
        if isinstance(node := self._node, ast.BinOp | ast.AugAssign):
            return _OPERATORS.get(type(node.op), (None, None))[1]
        return None

    @cached_property
    def _site(self) -> TracebackType | None:
        """The innermost step in the user's code or in a method of a module that is not torch's."""
        for step in reversed(self._steps):
            frame = step.tb_frame
            if self._is_users(frame) or not (in_torch(frame) or receiver_of(frame) is None):
                return step
        return None

    @property
    def _instruction(self) -> str:
        site = self._site
        return dis.opname[site.tb_frame.f_code.co_code[site.tb_lasti]] if site else ""

    @cached_property
    def _node(self) -> ast.AST | None:
        """The expression or the `+=` of the failing instruction."""
        if self._site is None:
            return None
        positions = self._site.tb_frame.f_code.co_positions()
        line, last_line, column, last_column = next(
            islice(positions, self._site.tb_lasti // 2, None)
        )
        ending = [
            node
            for node in self._nodes_of_site()
            if isinstance(node, ast.expr | ast.AugAssign)
            and (node.end_lineno, node.end_col_offset) == (last_line, last_column)
        ]
        exact = (node for node in ending if (node.lineno, node.col_offset) == (line, column))
        # A method call that spans lines starts, to Python, at the method's name.
        return next(exact, next((n for n in ending[::-1] if isinstance(n, ast.Call)), None))

    def _nodes_of_site(self) -> Iterator[ast.AST]:
        if self._site:
            with suppress(NoSource):
                yield from ast.walk(source_file(self._site.tb_frame.f_code.co_filename).tree)

    def _value(self, node: ast.expr) -> object:
        """Found without running any code; `None` where that would be needed."""
        assert self._site is not None
        frame = self._site.tb_frame
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return -number
            case ast.Name(name):
                return frame.f_locals.get(name, frame.f_globals.get(name))
            case ast.Tuple(items) | ast.List(items):
                return list(map(self._value, items))
            case ast.Attribute(owner, name):
                held = self._value(owner)
                has_state = type(held).__dictoffset__
                state = object.__getattribute__(held, "__dict__") if has_state else {}
                tables = (state, *(state.get(table, {}) for table in MEMBER_TABLES))
                return next((table[name] for table in tables if name in table), None)
        return None

    def _is_users(self, frame: FrameType) -> bool:
        return self._scope.has_module(frame.f_globals) and frame.f_code.co_filename != "<string>"


def in_torch(frame: FrameType) -> bool:
    """nncheck's own frames lie between torch's while it traces operations."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("torch", "nncheck")


def _parameters(frame: FrameType) -> tuple[str, ...]:
    return frame.f_code.co_varnames[: frame.f_code.co_argcount]
