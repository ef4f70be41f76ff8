"""A fault is reported once, for its true reason, and what is no fault is not."""

import pytest


@pytest.mark.parametrize(
    "given", ["[Step(), Step()]", "(Step(),)", "[Step() for _ in range(n)]", "nn.ModuleList()"]
)
def test_a_container_is_no_instance_of_a_module_class(lint, given):
    lint.module(f"""
        class Step(nn.Module):
            def forward(self, x):
                return x
        class Chain(nn.Module):
            def __init__(self, steps):
                super().__init__()
                self.steps = steps if isinstance(steps, Step) else nn.Sequential(*steps)
            def forward(self, x):
                return self.steps(x)
        class Net(Chain):
            def __init__(self, n: int = 2):
                super().__init__({given})
    """)
    assert lint.found("--script") == []


def forward(lint, body):
    """The findings in a module whose `forward` has these lines."""
    lines = "".join(f"\n                {line}" for line in body.splitlines())
    lint.module(f"""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.weights = nn.ParameterList([nn.Parameter(torch.ones(1))])
            def pair(self, x: Tensor) -> Tensor:
                return x, x
            def forward(self, x: Tensor, either: Tensor | float) -> Tensor:{lines}
    """)
    return lint.report("--script", "--select", "script")["findings"]


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("a, b = self.pair(x)\nreturn a", "return", "`pair` is annotated"),
        ("a, b = x.nonzero(as_tuple=True)\nreturn a", "argument", "`as_tuple`"),
        ("return x.to(next(self.parameters()).device)", "python-call", "`next`"),
        ("y = x * self.gain\nreturn y * self.gain * self.gain", "attribute", "`gain`"),
        ("t = 0\nfor row in x:\n    t += row.sum()\nreturn t", "return", "starts as a number"),
    ],
)
def test_one_fault_is_one_finding(lint, body, code, words):
    (finding,) = forward(lint, body)
    assert finding["code"] == f"script-{code}"
    assert words in finding["message"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return x.norm(dim=0)", "needs the argument `p`"),
        ("return torch.as_tensor(either)", "narrow it with `isinstance`"),
        ("if x.sum():\n    w = self.weights\nelse:\n    w = [x]\nreturn w[0]", "cannot choose"),
    ],
)
def test_the_reason_is_the_one_to_act_on(lint, body, words):
    (finding,) = forward(lint, body)
    assert words in finding["message"]
