"""Train a small convolutional network to tell horizontal, vertical and diagonal strokes apart.

    python examples/nnref_train.py

Change the two imports to `import torch as nnref` and `from torch import Tensor, nn`, and it prints
the same losses: equal seeds give equal weights, data and dropout masks.
"""

import nnref
from nnref import Tensor, nn

SIDE = 12


class StrokeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 8, 3, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(2),
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(32, 3))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


def strokes(count: int) -> tuple[Tensor, Tensor]:
    """Noisy images of one stroke each, and the direction of each stroke."""
    labels = nnref.randint(3, (count,))
    offsets = nnref.randint(SIDE // 2, (count, 1, 1, 1))
    rows, columns = nnref.arange(SIDE).view(-1, 1), nnref.arange(SIDE).view(1, -1)
    levels = nnref.stack([rows + 0 * columns, columns + 0 * rows, rows - columns])
    lines = levels[labels].unsqueeze(1) == offsets
    return 3 * lines.float() + 0.3 * nnref.randn(count, 1, SIDE, SIDE), labels


def main() -> None:
    nnref.manual_seed(0)
    network = StrokeNet()
    for step in range(60):
        images, labels = strokes(32)
        loss = nn.functional.cross_entropy(network(images), labels)
        network.zero_grad()
        loss.backward()
        with nnref.no_grad():
            for parameter in network.parameters():
                assert parameter.grad is not None
                parameter -= 0.2 * parameter.grad
        print(f"step {step}: loss {loss:.6f}")

    images, labels = strokes(200)
    with nnref.no_grad():
        correct = network.eval()(images).argmax(1) == labels
    print(f"accuracy {correct.float().mean():.3f}")


if __name__ == "__main__":
    main()
