"""Random programs that share and write tensors in many ways, and what they really do."""

import random
import re
import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode

HEADER = """\
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from typing import Dict, List, Tuple
"""
TENSORS = ("a", "b", "c", "d", "e")
# In a template, T is any tensor and V a variable for one; L is a list, and B a condition.
FRESH = ["T + T", "T.clone()", "torch.ones(2, 2)", "T[[1, 0]]", "F.relu(T)", "T.max(0)[0] * T"]
SHARED = [
    "T.t()", "T.view(2, 2)", "T[:]", "T[None][0]", "T.reshape(2, 2)", "T.contiguous()",
    "T.detach()", "T.float()", "T.to(T)", "T.type_as(T)", "F.dropout(T, 0.5, False)",
    "T.split(2)[0]", "T.unsqueeze(0).unbind(0)[0]", "torch.einsum('ij->ji', T)",
    "torch.atleast_2d(T)",
    "T.sum_to_size(2, 2)", "(T if B else T)", "L[0]", "L[-1]", "xs[n % len(xs)]", "table['p']",
    "table['q']", "pair[0]", "pair[1]", "torch.broadcast_tensors(T, T)[1]",
    "V.mul_(2)", "F.relu(V, inplace=True)",
]  # fmt: skip
STATEMENTS = [
    "V = T", "V = T", "V = T", "V, V = T, T", "V += 1", "V[0] = 1.0", "V[:, 0] *= 2", "T.zero_()",
    "torch.add(T.clone(), 1, out=V)", "L = [T, T]", "L.append(T)", "L[0] = T", "L = L",
    "L = L + [T]", "L = L[:1]", "L.insert(0, T)", "L.reverse()", "L = [t.t() for t in L]",
    "L.extend([T])",
    "L[0] += 1", "table['p'] = T", "table = {'p': T, 'q': T}", "pair = (T, T)", "V, V = pair",
    "L = list(table.values())", "xs.append(T); V = xs.pop(0)",
]  # fmt: skip
PYTHON_SHARED = [
    "(lambda t: t.t())(T)", "(lambda: V)()", "next(iter(L))", "T.data", "table.get('r', T)", "T.T",
    "nn.Identity()(T)", "nn.ReLU(inplace=True)(V)", "UNKNOWN(T)", "STORE.setdefault('k', T)",
    "[*L, T][0]", "dict(table, p=T)['q']", "T[None][torch.tensor(0)]", "[*reversed(L)][0]",
]  # fmt: skip
PYTHON_STATEMENTS = [
    "V, *L = [T, T, T]",
    "table.update(q=T)",
    "L += [T]",
    "L = L * 2",
    "V.data = T",
]


class Program:
    """`main(a, b, n)` and its helpers. Unless it `is_scriptable`, these may be recursive."""

    def __init__(self, seed, is_scriptable):
        self.is_scriptable = is_scriptable
        self._random = random.Random(seed)
        self._callable = []
        self._shared = SHARED + PYTHON_SHARED * (not is_scriptable)
        self._statements = STATEMENTS + PYTHON_STATEMENTS * (not is_scriptable)
        lines = ["STORE = {}", "UNKNOWN = eval('lambda t: t.add_(1)')"] * (not is_scriptable)
        for name in ("first", "second"):
            self._callable += [name] * (not is_scriptable)
            lines += self._function(name, ", xs: List[Tensor]", 2)
            self._callable += [name] * is_scriptable
        lines += self._function("main", "", 6)
        self.source = HEADER + "\n".join(lines) + "\n"

    def _function(self, name, more, length):
        lines = [
            *["if n < 0: return b"] * (name != "main"),
            "c, d, e = a * 2, torch.ones(2, 2), torch.ones(2, 2)",
            "ys = [c]",
            *["xs = [d]"] * (not more),
            "table, pair = {'p': d, 'q': e}, (c, e)",
            *self._block(length, 0),
            f"return {self._fill('T', 0)}",
        ]
        header = f"def {name}(a: Tensor, b: Tensor, n: int{more}) -> Tensor:"
        return [header, *(f"    {line}" for line in lines)]

    def _block(self, length, depth):
        lines = []
        for _ in range(length):
            headers = ["if B:", "for _ in range(n):", "for V in list(L):"]
            if depth < 2 and self._random.random() < 0.25:
                header = self._random.choice(headers)
                body = self._block(self._random.randint(1, 3), depth + 1)
                if header != "if B:" and self._random.random() < 0.3:
                    jump = self._random.choice(["break", "continue"])
                    body.append(f"if {self._fill('B', 0)}: {jump}")
                lines += [self._fill(header, 0), *(f"    {line}" for line in body)]
            else:
                lines += self._fill(self._random.choice(self._statements), 0).split("; ")
        return lines

    def _fill(self, template, depth):
        choose = self._random.choice

        def part(match):
            if match[0] != "T":
                return choose(
                    {"V": TENSORS, "L": ["xs", "ys"], "B": ["n > 1", "n % 2 == 0"]}[match[0]]
                )
            if depth > 1 or self._random.random() < 0.45:
                return choose(TENSORS)
            calls = [f"{name}(T, T, n - 2, L)" for name in self._callable]
            return self._fill(
                choose(choose([FRESH, self._shared, self._shared, calls or FRESH])), depth + 1
            )

        return re.sub(r"(?<![.\w])[TVLB]\b", part, template)


class Run(TorchDispatchMode):
    """One call of `main`: all that each variable was and held, and the storage that was written."""

    def __init__(self, source, n, is_same):
        super().__init__()
        self.values, self.held, self.written, self._alive = {}, {}, set(), []
        namespace = {}
        exec(source, namespace)
        self._code = namespace["main"].__code__
        a = torch.ones(2, 2)
        previous = sys.gettrace()
        sys.settrace(lambda frame, *_: self._look if frame.f_code is self._code else None)
        try:
            with self:
                self._note("return", namespace["main"](a, a if is_same else torch.ones(2, 2), n))
        finally:
            sys.settrace(previous)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        for position, argument in enumerate(func._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                target = args[position] if position < len(args) else kwargs[argument.name]
                self.written.add(self._identity(target))
        return func(*args, **kwargs or {})

    def _look(self, frame, *_):
        for name, value in frame.f_locals.items():
            if name not in ("n", "_"):
                self._note(name, value)
        return self._look

    def _identity(self, value):
        is_tensor = isinstance(value, torch.Tensor)
        self._alive.append(value.untyped_storage() if is_tensor else value)
        return self._alive[-1].data_ptr() if is_tensor else id(value)

    def _note(self, name, value):
        items = (
            []
            if isinstance(value, torch.Tensor)
            else value.values()
            if isinstance(value, dict)
            else value
        )
        self.values.setdefault(name, set()).add(self._identity(value))
        self.held.setdefault(name, set()).update(map(self._identity, [value, *items]))
