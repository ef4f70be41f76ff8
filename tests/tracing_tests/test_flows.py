"""A value takes a random way from its source to its use. `check` must agree with torch."""

import os
from random import Random

from nncheck.facts.tracing.rows import TARGETS
from tests.tracing_tests.checking import checked
from tests.tracing_tests.oracle import Snippet, outcome

SEED = os.environ.get("FLOWS_SEED", "0")
COUNT = int(os.environ.get("FLOWS_COUNT", "16"))

SOURCES = (
    "index.max()", "(x > 0.5).sum() // 5", "self.count", "index.max().item()", "int(index[0])",
    "index.tolist()[1]", "x[mask].shape[0]", "len(torch.nonzero(mask))", "index.unique().numel()",
    "x.shape[1] // 2", "x.dim()", "self.width", "x[mask].size(1) // 2", "len(self.layers)",
    "torch.where(mask)[0].size(0)",
    "x[:, x[0] > 0.15].shape[1] // 2", "x[:, x[0] > 0].shape[0] - 1",
)  # fmt: skip
"""Each gives a number from 1 to 4."""
WAYS = (
    "n = n + 1", "n = 2 * n - n", "n, _ = n, 0", "n = [0, n][-1]", "n = {'a': n}['a']",
    "n = dict(a=(n,)).get('a')[0]", "n = same(n)", "n = same(value=n)", "n = (lambda: n)()",
    "n = Box(n).held", "n = [each for each in (n, n)][1]", "n = n if self.width else 2",
    "n = 2 if self.width else n", "items = []\nitems.append(n)\nn = items.pop()",
    "for each in (1, n):\n    n = each", "n = self.passed(*[n])",
    "n = self.passed(**{'value': n})",
    "n = next(iter([n]))", "n = sum([n, 1])", "n = abs(n)", "n += 1",
    "n = list(zip([n], [1]))[0][0]",
    "n = 2 if torch.compiler.is_exporting() else n",
    "n = 2 if torch.compiler.is_dynamo_compiling() else n",
)  # fmt: skip
USES = (
    "x = x * n", "if n == 2:\n    x = -x", "x = x if n % 2 else -x", "x = x * float(n)",
    "for _ in range(n):\n    x = x * 2", "x = self.layers[n % 2](x)", "x = x * len([0] * n)",
    "while n == 2:\n    n = 3", "x = x * math.log(n)", "x = x * (n == 2 and 3 or 4)",
    "if n is not None:\n    x = -x", "x = x + torch.zeros(n).sum()",
)  # fmt: skip
INIT = """
self.width, self.passed = 2, same
self.register_buffer("count", torch.tensor(2))
self.layers = nn.ModuleList([nn.ReLU(), nn.Tanh()])
"""
TOP = """
def same(value):
    return value


class Box:
    def __init__(self, held):
        self.held = held
"""


def test_check_refuses_what_torch_refuses(project):
    snippets = []
    for number in range(COUNT):
        random = Random(f"{SEED} {number}")
        lines = f"n = {random.choice(SOURCES)} + 0", *random.choices(WAYS, k=3), random.choice(USES)
        snippets.append(Snippet("\n".join(lines), INIT, top=TOP))
    wrong = []
    for snippet, found in zip(snippets, checked(project, snippets), strict=True):
        truth = tuple(outcome(snippet, target) for target in TARGETS)
        if [each == "refused" for each in found] != [each == "refused" for each in truth]:
            wrong.append(f"{snippet.forward!r} {found} {truth}")
    assert not wrong, "\n".join(wrong)
