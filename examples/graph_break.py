"""A branch on a tensor's values, at which `torch.compile` has to split its graph."""

from torch import Tensor, nn


class Rescale(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.norm() > 1:
            return x / x.norm()
        return x
