"""Writes to a caller's tensor that start late, or lie far inside it."""

from tests.run_tests import marks


def test_they_are_found(project):
    path = project.write(
        "model.py",
        """
        import collections, torch

        class Once(torch.nn.Module):
            def forward(self, x, step):
                if step == 700:
                    x.add_(1)  # expect: alias-input-write

        class FromThenOn(torch.nn.Module):
            def forward(self, x, step):
                if step > 29_000:
                    x.add_(1)  # expect: alias-input-write

        class NowAndThen(torch.nn.Module):
            def forward(self, x, step):
                if step > 5_000 and step % 16 == 0:
                    x.add_(1)  # expect: alias-input-write

        class Middle(torch.nn.Module):
            def forward(self, x):
                x.data[500_000] += 1  # expect: alias-input-write

        class Column(torch.nn.Module):
            def forward(self, x):
                x.data[1] += 1  # expect: alias-input-write

        class Neighbour(torch.nn.Module):
            def forward(self, x):
                table.data[:, 1] += 1

        class Batched(torch.nn.Module):
            def forward(self, batch):
                batch.image.add_(1)  # expect: alias-input-write

        x, table = torch.zeros(1), torch.zeros(4, 2)
        for module in (Once(), FromThenOn(), NowAndThen()):
            for step in range(32_000):
                module(x, step)
        Middle()(torch.zeros(1_000_000)), Column()(table[:, 0]), Neighbour()(table[:, 0])
        Batched()(collections.namedtuple("Batch", "image")(x))
        """,
    )
    assert marks.found(project.report("run", "model.py")) == marks.expected(path)
