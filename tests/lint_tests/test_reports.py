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
