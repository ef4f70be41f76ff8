"""A loss is reported where it compares each sample with every target, and nowhere else."""

import nncheck
from tests.shape_tests.torch_oracle import HEADER

ACCIDENTS = ["(n, 1), (n,)", "(n,), (n, 1)", "(4, 1), (4,)", "(n, 1, 5, 5), (n, 5, 5)"]
MEANT = [
    "(n,), (n,)", "(n, 1), (n, 1)", "(n, 1), ()", "(n, 1), (1,)", "(1, 1), (1,)", "(1, n), (n,)",
    "(n, 3), (3,)", "(n, 3), (n, 1)", "(n, 1), (1, n)", "(4, 1), (5,)",
]  # fmt: skip
LOSSES = ["F.mse_loss", "nn.L1Loss()", "F.smooth_l1_loss", "nn.HuberLoss()", "F.poisson_nll_loss"]


def test_only_targets_that_broadcast_by_accident_are_reported(tmp_path):
    head = f"{HEADER}class Model(nn.Module):\n    def forward(self, x):\n        n = len(x)\n"
    calls = [(loss, sizes) for loss in LOSSES for sizes in ACCIDENTS + MEANT]
    body = "".join(
        f"        {loss}(torch.ones({sizes.replace('), (', ')), torch.ones((')}))\n"
        for loss, sizes in calls
    )
    (path := tmp_path / "model.py").write_text(head + body)
    problems = nncheck.shapes(path, inputs=["n"]).problems
    assert {each.code for each in problems} == {"shape-broadcast"}
    found = [calls[each.line - head.count("\n") - 1] for each in problems]
    assert found == [call for call in calls if call[1] in ACCIDENTS]
