"""Snippets for the table of what Python does with traced values, and near misses."""

from nncheck.facts.tracing import python
from tests.tracing_tests.call_snippets import FINE, SPLITS, Example
from tests.tracing_tests.oracle import Snippet

VALUES = {
    "tensor": "index.max()",
    "number": "index.max().item()",
    "size": "x.shape[0]",
    "array": "np.sqrt(4)",
    "drawn": "random.uniform(1, 2)",
}
"""Each is a small number."""

USES = {
    "condition": "if n > 5:\n    x = x * 2",
    "check": "if n > 99:\n    raise ValueError('too large')",
    "assert": "assert n < 99, 'too large'",
    "membership": "found = n in (1, 2)",
    "sorting": "sorted([n, index.min()])",
    "extreme of floats": "x = x * max(n * 0.5, 1.0)",
    "item": "x = x * n.item()",
    "list of ints": "x = x * index.tolist()[0]",
    "list of floats": "x.float().tolist()",
    "conversion": "x = x * int(n)",
    "truth": "flag = bool(n)",
    "arithmetic": "x = x * (n + 1)",
    "percent": "'%d' % n",
    "count": "for _ in range(n):\n    x = x * 2",
    "position": "x = x * list(range(20))[n]",
    "key": "x = x * {3: 1, 4: 2, 8: 3, 12: 4}[n]",
    "rounding": "x = x * math.ceil(n)",
    "root": "x = x * math.sqrt(n)",
    "math": "x = x * math.exp(n)",
    "format": "f'{n:.1f}'",
    "text": "str(n)",
    "numpy": "np.sqrt(n)",
    "array dtype": "n.dtype",
    "mask": "x = x[x > 0]",
    "tensor as size": "return torch.zeros(n)",
    "step": "return x[::n]",
    "axis": "return x.sum(dim=n - 3)",
    "scalar index": "return x[index.argmax()]",
    "later index": "return x[:, n]",
    "store at scalar": "x = x * 2\nx[index.argmax()] = 0",
    "store in slice": "x = x * 2\nx[:n] = 0",
}
_WHOLE = {
    ("sorting", "number"): "sorted(index.tolist())",
    ("condition", "drawn"): "x = x * random.randint(0, 9**9)\nif random.randint(0, 1):\n    x = -x",
    ("check", "drawn"): "n = random.uniform(0, 1)\nassert 0 <= n < 9\nx = x * n",
    ("count", "drawn"): "for n in range(random.randint(1, 2)):\n    x = x * random.uniform(0, 1)",
    ("position", "drawn"): "x = x * [1, 2][random.randint(0, 1)] * random.uniform(0, 1)",
    ("library", "tensor"): "scipy.optimize.linear_sum_assignment(x)",
    ("library", "array"): "scipy.optimize.linear_sum_assignment(np.ones((2, 2)))",
    ("scalar index", "drawn"): "x = x + x[random.randint(0, 1)] * random.uniform(0, 1)",
    ("length", "number"): "x = x * len(x[x > 0])",
    ("length", "size"): "x = x * len(x)",
    ("rows", "number"): "for row in x[x > 0]:\n    pass",
    ("rows", "size"): "for row in x:\n    x = x + row",
    ("numpy", "size"): "x = x * np.sqrt(x.shape[0])",
    ("condition", "size"): "if x.shape[0] < 5:\n    x = x * 2",
}

NEAR_MISSES = (
    (
        """
        if x.dim() == 2 and x.shape[1] == 6 and x.is_floating_point() and x.numel() > 0:
            x = x * max(index.max(), 1) + sum(index) + math.sqrt(x.size(-1))
        for row in x.unbind(1):
            x = x + row[:, None] if mask is not None else x
        x = x.clone()
        x[x < 0] = 0.0
        text = f"{x.shape} {index.max()}", float(x.shape[1]), len(x.shape), bool(self.flag)
        if not torch.compiler.is_compiling():
            print(x.sum().item())
        return {"a": (x, None), "b": torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))}
        """,
        FINE,
    ),
    (
        """
        n, f = index.max().item(), x.float().sum().item()
        torch._check(n > 0)
        if n > 0 and x[x > 0].shape[0] >= 0 and n != 0:
            x = x * round(f) + abs(n) + max(n, 1) + math.ceil(f) + f**0.5 + x[n].sum()
        if x[mask].shape[1] > 2 and torch.tensor(2.0).log2().item() > 0:
            x = x[:n]
        return x
        """,
        SPLITS,
    ),
)


def _of(use, held):
    body = _WHOLE.get((use, held)) or f"n = {VALUES[held]}\n{USES[use]}"
    return Snippet(body, "", is_dynamic=held == "size")


def _shown(row, held):
    """What the whole snippet gives, with the step that makes its value."""
    row = row._replace(export="frozen") if held == "drawn" else row
    is_split = held == "number" and row.compile == "fine"
    return row._replace(compile="splits") if is_split else row


def examples():
    """A row of the table that has no snippet here raises `KeyError`."""
    for (use, held), row in python.USES.items():
        yield Example("USES", f"{use} of {held}", _of(use, held), _shown(row, held))
    for name, use in python.MATH.items():
        arguments = "n, n" if name.endswith("copysign") else "n"
        held = "tensor" if use == "rounding" else "number"
        snippet = Snippet(f"n = {VALUES[held]}\nx = x * {name}({arguments})")
        yield Example("MATH", name, snippet, _shown(python.USES[use, held], held))
    for name, targets in python.GUARDS.items():
        outcomes = ["fine" if target in targets else "refused" for target in ("export", "compile")]
        snippet = Snippet(f"if not {name}() and x.sum() > 0:\n    x = -x")
        yield Example(
            "GUARDS", name, snippet, FINE._replace(export=outcomes[0], compile=outcomes[1])
        )
    for row, snippet in _OTHERS.items():
        yield Example("other", row.topic, snippet, row)
    packed = "return self.rnn(nn.utils.rnn.pack_padded_sequence(x[None], [4], True))[1]"
    snippet = Snippet(packed, "self.rnn = nn.GRU(6, 2)")
    yield Example("other", "packed", snippet, python.PACKED_INPUT._replace(compile="refused"))
    for number, (body, row) in enumerate(NEAR_MISSES):
        yield Example("near miss", f"python {number}", Snippet(body, "self.flag = True"), row)


_OTHERS = {
    python.OBJECT_RESULT: Snippet(
        "return x, Box(x)", top="class Box:\n    def __init__(self, x):\n        self.x = x"
    ),
    python.DATA: Snippet("return x * x.data"),
    python.DISABLED: Snippet("return torch.compiler.disable(torch.nn.functional.relu)(x)"),
}
_STATE = {
    "kept value": (
        "self.last = self.last * 0.5 + x\nreturn self.last",
        "self.last = torch.zeros(4, 6)",
    ),
    "counter": ("self.step += 1\nreturn x * self.step", "self.step = 0"),
    "growing list": ("self.seen.append(x)\nreturn x * len(self.seen)", "self.seen = []"),
    "growing buffer": (
        "self.seen = torch.cat([self.seen, x])",
        "self.register_buffer('seen', torch.zeros(1, 6))",
    ),
    "plain write": ("self.total += x\nreturn self.total * 1", "self.total = torch.zeros(4, 6)"),
}


def of_state():
    for key, row in python.STATE.items():
        yield Example("STATE", key, Snippet(*_STATE[key]), row)
