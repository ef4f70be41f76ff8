"""A small model for `nncheck shapes`."""

from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, width: int = 16, classes: int = 10) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, width, 3), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(width * 15 * 15, classes)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.features(image).flatten(1))
