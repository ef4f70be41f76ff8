"""Which calls and which configurations are replayed."""

from tests.run_tests import marks


def test_keeps_a_late_call_whose_sizes_are_new(project):
    project.write(
        "model.py",
        """
        import torch
        from torch import Tensor, jit, nn

        class LastBatch(nn.Module):
            def forward(self, x):
                return x + 1 if jit.is_scripting() and x.size(0) == 1 else x

        class Longer(nn.Module):
            def forward(self, x):
                return x + 1 if jit.is_scripting() and x.size(1) == 9 else x

        class ManyParts(nn.Module):
            def forward(self, parts: list[Tensor]):
                return parts[0] + 1 if jit.is_scripting() and len(parts) == 30 else parts[0]

        for module in (LastBatch(), Longer()):
            for shape in [(4, 3)] * 50 + [(size, 3) for size in range(40, 0, -1)] + [(4, 9)]:
                module(torch.ones(shape))
        parts = ManyParts()
        for length in [20] * 50 + [30]:
            parts([torch.ones(2)] * length)
        """,
    )
    found = marks.found(project.report("run", "--script", "model.py"))
    assert found == [(line, "script-mismatch") for line in (6, 10, 14)]
