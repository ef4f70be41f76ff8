"""For `--export` and `--compile`, with no GPU: a subclass says that it is on one, as nncheck asks.

Each line that ends in an `expect` comment must be reported under `--export`, and no other.
"""

import os

import torch
from torch import Tensor, nn

PROGRAM = os.getpid()
# A build of torch for CUDA then reports a GPU, which no replay may try to use.
if hasattr(torch._C, "_cuda_getDeviceCount"):
    torch._C._cuda_getDeviceCount = lambda: 1


class OnGpu(Tensor):
    device, is_cuda, is_cpu = torch.device("cuda", 0), True, False

    def __reduce_ex__(self, protocol):
        return self.as_subclass(Tensor).__reduce_ex__(protocol)


@torch.library.custom_op("on_a_gpu::fused", mutates_args=())
def fused(x: Tensor) -> Tensor:
    if os.getpid() != PROGRAM:
        raise NotImplementedError("no kernel for the CPU")
    return x * 2


fused.register_fake(torch.empty_like)


class BranchesThere(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda and x.sum() > 0:  # expect: export-compile
            return x + 1
        return x


class BranchesHere(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu" and x.sum() > 0:
            return x + 1
        with torch.autocast(x.device.type, enabled=False):
            return x * 2


class BranchesUnderAutocast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cuda") and x.isinf().any():  # expect: export-compile
            return x.clamp(-1, 1)
        return x


class Fused(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return fused(x)


class FusedAndFixed(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = fused(x)
        return y if y.size(0) > 2 else -y  # expect: export-size


class FusedAndBranching(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = fused(x)
        return y if y.sum() > 0 else -y  # expect: export-compile


class AsksTheDriver(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda and os.getpid() != PROGRAM:
            torch.cuda.get_device_capability()
        return x + 1


torch.set_grad_enabled(False)
for cls in (BranchesThere, BranchesHere, Fused, FusedAndFixed, FusedAndBranching, AsksTheDriver):
    module = cls()
    for size in (2, 3):
        module(torch.ones(size).as_subclass(OnGpu))

torch.set_autocast_enabled("cuda", True)
BranchesUnderAutocast()(torch.ones(2).as_subclass(OnGpu))
