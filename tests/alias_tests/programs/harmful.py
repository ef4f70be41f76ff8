"""Each marked line is a finding. After the code stands the line that mends it."""

from functools import cache, partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.one = nn.Linear(4, 4)
        self.two = nn.Linear(4, 4)
        self.relu = nn.ReLU()
        self.relu_in_place = nn.ReLU(True)
        self.drop = nn.Dropout(0.5)
        self.register_buffer("table", torch.randn(4, 4))
        self.register_buffer("state", torch.zeros(4, 4))


class SkipUnderAnotherName(Layers):
    def forward(self, x):
        h = self.one(x)
        skip = h
        h *= 2  # stale-read: h = h * 2
        return self.two(h) + skip


class SkipPastAnInPlaceLayer(Layers):
    def forward(self, x):
        h = self.one(x)
        return h + self.two(self.relu_in_place(h))  # stale-read: return h + self.two(h.relu())


class SkipAfterAnInPlaceFunction(Layers):
    def forward(self, x):
        h = self.one(x)
        y = F.leaky_relu(h, 0.1, True)  # stale-read: y = F.leaky_relu(h, 0.1)
        return torch.cat([y, h])


class ResultOfAnInPlaceMethod(Layers):
    def forward(self, x):
        h = self.one(x)
        y = h.clamp_(min=0)  # stale-read: y = h.clamp(min=0)
        return y - h


def _branch(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Identity(), nn.ELU(inplace=True), nn.Linear(width, width))


class BranchFromAFactory(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.branches = nn.ModuleList([_branch(4) for _ in range(2)])

    def forward(self, x):
        h = self.one(x)
        for branch in self.branches:
            h = branch(h) + h  # stale-read: h = branch(h.clone()) + h
        return h


class Scale(nn.Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return x.mul_(2) if self.inplace else x * 2


class MisusesADeclaredWriter(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.scale = Scale(inplace=True)

    def forward(self, x):
        h = self.one(x)
        return self.scale(h) + h  # stale-read: return self.scale(h.clone()) + h


class ListOfStates(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        h, states = torch.zeros(4), []
        for t in range(x.size(0)):
            h += x[t]  # stale-read: h = h + x[t]
            states.append(h.unsqueeze(0))
        return torch.cat(states)


class DetachedHistory(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        h, history = x.clone(), []
        while len(history) < 3:
            history.append(h.detach())
            h.mul_(0.5)  # stale-read: h = h * 0.5
        return [*history, h]


class LastOfAList(Layers):
    def forward(self, x):
        features = [self.one(x)]
        for _ in range(2):
            h = features[-1]
            h += 1  # stale-read: h = h + 1
            features.append(h)
        return torch.stack(features)


class FeaturesInADict(Layers):
    def forward(self, x):
        h = self.one(x)
        features = {"before": h}
        features["after"] = self.relu_in_place(h)  # stale-read: features["after"] = h.relu()
        return features


class Pair(NamedTuple):
    old: Tensor
    new: Tensor


class KeptInANamedTuple(Layers):
    def forward(self, x):
        h = self.one(x)
        pair = Pair(old=h, new=h + 1)
        h[0] = 0  # stale-read: h = h * torch.arange(4.0).sign()[:, None]
        return pair.old + h


class OneTensorRepeated(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        sums = [torch.zeros(4)] * 2
        for i in range(2):
            sums[i] += x[i]  # stale-read: sums[i] = sums[i] + x[i]
        return torch.stack(sums)


class TwoNamesForOneState(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        hidden = cell = x.new_zeros(4)
        cell += x[0]  # stale-read: cell = cell + x[0]
        return hidden - 2 * cell


class SwapThroughAView(Layers):
    def forward(self, x):
        h = self.one(x)
        left = h[:, 0]
        h[:, 0] = h[:, 1]  # stale-read: left = left.clone(); h[:, 0] = h[:, 1]
        h[:, 1] = left
        return h


class WrittenByOut(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        h = x.detach() * 2
        before = h.view(-1)
        torch.add(h, 1, out=h)  # stale-read: h = h + 1
        return h.flatten() - before


class PreviousState(Layers):
    def forward(self, x):
        previous = self.state
        self.state += x.detach()  # stale-read: self.state = self.state + x.detach()
        return self.state - previous


def _halve(t, times):
    if times == 0:
        return t
    t /= 2  # stale-read: t = t / 2
    return _halve(t, times - 1)


class RecursiveHelper(Layers):
    def forward(self, x):
        h = self.one(x)
        return _halve(h, x.dim()) + h


class AugmentedInput(nn.Module):
    def forward(self, x):
        x += 1  # input-write: x = x + 1
        return x


class MaskedInput(nn.Module):
    def forward(self, x):
        x[x < 0] = 0  # input-write: x = x.relu()
        return x.sum()


class InputThroughViews(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        flat = x.float().contiguous().reshape(-1).to(x.device)
        flat[:2].zero_()  # input-write: flat = flat.clone(); flat[:2].zero_()
        return flat.sum()


class InputThroughDropout(Layers):
    def forward(self, x):
        h = F.dropout(x, 0.5, training=False)
        h -= 1  # input-write: h = h - 1
        return h


class InputThroughAnOptionalLayer(nn.Module):
    def __init__(self, project: bool = False) -> None:
        super().__init__()
        self.shortcut = nn.Linear(4, 4) if project else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        out = self.shortcut(x)
        out += 1  # input-write: out = out + 1
        return out


_SILU = partial(nn.SiLU, inplace=True)


class InputToAnInPlaceLayer(Layers):
    def __init__(self, activation=_SILU) -> None:
        super().__init__()
        self.body = nn.Sequential(activation(), nn.Linear(4, 4))

    def forward(self, x):
        return self.body(x)  # input-write: return self.body(x.clone())


class InputInAClosure(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        def shift(by):
            x.sub_(by)  # input-write: x.sub(by)

        shift(1.0)
        return x * 2


class FlagThatIsOff(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inplace = False

    def forward(self, x: Tensor) -> Tensor:
        return x.neg_()  # input-write: return x.neg()


class AfterSoftmax(Layers):
    def forward(self, x):
        weights = (self.one(x) @ x.T).softmax(-1)
        weights.masked_fill_(x > 0, 0)  # backward-write: weights = weights.masked_fill(x > 0, 0)
        return weights @ x


class ResidualIntoTheBranchInput(Layers):
    def forward(self, x):
        h = self.one(x)
        h += self.two(h)  # backward-write: h = h + self.two(h)
        return h


class GateInPlace(Layers):
    def forward(self, x):
        h = self.one(x)
        h *= torch.sigmoid(self.two(h))  # backward-write: h = h * torch.sigmoid(self.two(h))
        return h


class AfterAnInPlaceRelu(Layers):
    def forward(self, x):
        h = self.relu_in_place(self.one(x))
        h[:, 0] += 1  # backward-write: h = h + 1
        return h


class DropoutInPlaceAfterRelu(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5, inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x)  # backward-write: return self.body[1](self.body[0](x))


class ConvolutionIntoItsOwnInput(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Conv1d(2, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.clone()
        x[:2] = self.mix(x[:2])  # backward-write: x = torch.cat([self.mix(x[:2]), x[2:]])
        return x


_ACTIVATIONS = {"relu": F.relu, "gelu": F.gelu}


class GainAfterAnActivationFromATable(nn.Module):
    def __init__(self, kind: str = "relu") -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[kind]

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(x).mul_(1.7)  # backward-write: return self.activation(x) * 1.7


class Squash(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()


class ResultOfASubmodule(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.squash = Squash()

    def forward(self, x):
        h = self.squash(self.one(x))
        with torch.no_grad():
            h.clamp_(-0.1, 0.1)  # backward-write: h.clamp(-0.1, 0.1)
        return h


class ThroughData(Layers):
    def forward(self, x):
        h = self.one(x).exp()
        h.data.fill_(1)  # backward-write: h = h - h.detach() + 1
        return h


class MaskReused(Layers):
    def forward(self, x):
        mask = torch.ones(4, 4)
        first = self.one(x) * mask
        mask[0] = 0  # backward-write: mask = mask.tril()
        return first + self.two(x) * mask


class BufferUpdatedAfterUse(Layers):
    def forward(self, x):
        y = self.one(x) * self.table
        self.table.mul_(0.9)  # backward-write: self.table = self.table * 0.9
        return y


class RangePatchedAfterUse(Layers):
    def forward(self, x):
        low = x.amin(1, keepdim=True)
        low[low > 0] = 0  # backward-write: low = low.clamp(max=0)
        return x - low


class TwoBoundsFromOneMean(Layers):
    def forward(self, x):
        low = high = x.detach().mean(0)
        low.clamp_(max=0)  # stale-read: low = low.clamp(max=0)
        return high - low


class GatesOfACell(Layers):
    def forward(self, x):
        gates = self.one(x).split(2, dim=1)
        return gates[0].sigmoid_() * gates[1]  # split-write: return gates[0].sigmoid() * gates[1]


class ViewOfAPiece(Layers):
    def forward(self, x):
        q, k = torch.unbind(self.one(x).view(2, 2, 4))
        q = q.transpose(0, 1)
        q /= 2  # split-write: q = q / 2
        return q @ k


class PieceToAnInPlaceLayer(Layers):
    def forward(self, x):
        a, b = self.one(x).chunk(2)
        return self.relu_in_place(a) * b  # split-write: return self.relu(a) * b


class RowsOfATensor(Layers):
    def forward(self, x):
        h = self.one(x)
        for row in h:
            row -= 1  # split-write: row = row - 1
        return h


class OwnTableUnderAnotherName(Layers):
    def forward(self, x):
        bias = self.table[: len(x)]
        bias.masked_fill_(x > 0, 0)  # buffer-write: bias = bias.masked_fill(x > 0, 0)
        return x + bias


class InitialStateAccumulates(Layers):
    def forward(self, x):
        h = self.state
        for _ in range(2):
            h += x  # buffer-write: h = h + x
        return h * 2


class Anchors(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.grid = nn.Buffer(torch.zeros(4, 4))

    @property
    def points(self) -> Tensor:
        return self.grid.view(4, 4)


class WritesAChildsBuffer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.anchors = Anchors()

    def forward(self, x: Tensor) -> Tensor:
        points = self.anchors.points
        points += 0.5  # buffer-write: points = points + 0.5
        return x + points


class WritesAParameter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.position = nn.Parameter(torch.zeros(8, 4))

    def forward(self, x: Tensor) -> Tensor:
        h = self.position[:4]
        h += x  # buffer-write: h = h + x
        return h


class ReturnsWhatItUpdates(Layers):
    def forward(self, x):
        self.state.add_(x.detach())  # buffer-write: self.state = self.state + x.detach()
        return self.state


class ReturnsItsScratchSpace(Layers):
    def forward(self, x):
        out = self.state[: len(x)]
        out.copy_(x.detach())  # buffer-write: out = x.detach().clone()
        return out


class WritesALayersWeight(Layers):
    def forward(self, x):
        rows = self.one.weight[: len(x)]
        rows += x  # buffer-write: rows = rows + x
        return rows


class Weighted(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(4))


class ParameterToAnInPlaceLayer(Weighted):
    def forward(self, x):
        self.relu_in_place(self.weights)  # leaf-write: self.relu(self.weights)
        return x * self.weights


class PrunesALayer(Layers):
    def forward(self, x):
        self.one.weight[0] = 0  # leaf-write: self.one.weight.data[0] = 0
        return self.one(x)


class InitialisesWithGradientsOn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.empty(4))
        self.reset_parameters()

    def reset_parameters(self):
        self.gain.fill_(1)  # leaf-write: nn.init.ones_(self.gain)

    def forward(self, x):
        return x * self.gain


class SetsAKernelInItsConstructor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(4, 4)
        self.mix.weight.copy_(torch.eye(4))  # leaf-write: self.mix.weight.detach().zero_()

    def forward(self, x):
        return self.mix(x)


class PerturbsALeaf(Layers):
    def forward(self, x):
        noisy = x.detach().clone()
        noisy.requires_grad = True
        self.one(noisy).sum().backward()
        noisy += noisy.grad.sign()  # leaf-write: noisy = noisy + noisy.grad.sign()
        return noisy


class DescendsByHand(Layers):
    def forward(self, x):
        self.one(x.detach()).sum().backward()
        for p in self.one.parameters():
            p -= 0.1 * p.grad  # leaf-write: p.data -= 0.1 * p.grad
        return x * 2


class AddsToAnExpandedMean(Layers):
    def forward(self, x):
        h = self.one(x).mean(0).expand_as(x)
        h += x  # expanded-write: h = h + x
        return h


class MarksOneRowOfAnExpandedMask(nn.Module):
    def forward(self, x):
        mask = torch.ones(1, 4).expand(4, -1)
        mask[0] = 0  # expanded-write: mask = mask.clone(); mask[0] = 0
        return x * mask


class ShiftsAGrid(nn.Module):
    def forward(self, x):
        rows, columns = torch.meshgrid(torch.arange(4.0), torch.arange(4.0), indexing="ij")
        rows += 0.5  # expanded-write: rows = rows + 0.5
        return x + rows * columns


class UpdatesAnExpandedBuffer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("seen", torch.ones(4).expand(4, 4))

    def forward(self, x):
        self.seen += x.detach()  # expanded-write: self.seen = self.seen + x.detach()
        return x * 2


class SwapsTwoRows(Layers):
    def forward(self, x):
        h = self.one(x)
        h[0], h[1] = h[1], h[0]  # stale-read: h[[0, 1]] = h[[1, 0]]
        return h


class StatesOfACellInOneTensor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRUCell(4, 4)

    def forward(self, x):
        h = torch.zeros(1, 4, 4)
        h[0] = self.cell(x, h[0])  # backward-write: h = self.cell(x, h[0])
        return h


class ScaledByItsMaximum(Layers):
    def forward(self, x):
        h = self.one(x)
        h /= h.max()  # backward-write: h = h / h.max()
        return h


@cache
def _triangle(size: int) -> Tensor:
    return torch.ones(size, size).tril()


class WritesACachedMask(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        mask = _triangle(4)
        mask *= x.detach()  # buffer-write: mask = mask * x.detach()
        return mask + x


_OFFSETS = torch.arange(4.0)


class WritesAGlobal(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        offsets = _OFFSETS[:4]
        offsets *= 2  # buffer-write: offsets = offsets * 2
        return x + offsets


class FeaturesFromSlices(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.ReLU(True), nn.Linear(4, 4))

    def forward(self, x):
        early = self.body[:1](x)
        return early, self.body[1:](early)  # stale-read: return early, self.body(x)


class RecordsByAHook(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.seen = []
        self.one.register_forward_hook(self._record)

    def _record(self, module, args, output):
        self.seen.append(output.detach())

    def forward(self, x):
        h = self.relu_in_place(self.one(x))  # stale-read: h = self.relu(self.one(x))
        return h, self.seen[-1]


class Tracker(Layers):
    def snapshot(self) -> Tensor:
        return self.state

    def forward(self, x):
        self.state.add_(x.detach())  # stale-read: self.state = self.state + x.detach()
        return x * 2


class MeasuresDrift(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tracker = Tracker()

    def forward(self, x):
        before = self.tracker.snapshot()
        return self.tracker(x), self.tracker.state - before


def _scaler(factor):
    def hook(module, inputs, output):
        (x,) = inputs
        x *= factor  # hook-write: x = x * factor
        return output

    return hook


class Hooked(nn.Module):
    """Its hooks are on a layer that keeps nothing for backward."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Softsign().requires_grad_(False)

    def forward(self, x):
        h = x.detach().clone()
        return self.layer(h), h


class HookFromAFactory(Hooked):
    def __init__(self) -> None:
        super().__init__()
        self.layer.register_forward_hook(_scaler(2.0))


class HookThatIsAMethod(Hooked):
    def __init__(self) -> None:
        super().__init__()
        self.layer.register_forward_hook(self._clip)

    def _clip(self, module, args, output):
        args[0].clamp_(min=0)  # hook-write: args[0].clamp(min=0)


class HookThatIsALambda(Hooked):
    def __init__(self) -> None:
        super().__init__()
        self.layer.register_forward_hook(
            lambda m, i, o: o + i[0].zero_().numel()  # hook-write: lambda m, i, o: o + 16
        )


class SequentialFromALoop(nn.Module):
    def __init__(self, depth: int = 2) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for number in range(depth):
            self.body.add_module(f"act{number}", nn.ELU(inplace=True))
            self.body.append(nn.Linear(4, 4))

    def forward(self, x):
        h = x * 2
        return self.body(h) + h  # stale-read: return self.body(h.clone()) + h


class SwitchedByAVisitor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Tanh(), nn.ReLU()))
        self.apply(self._save_memory)

    def _save_memory(self, layer):
        if isinstance(layer, nn.ReLU):
            layer.inplace = True

    def forward(self, x):
        return self.body(x)  # backward-write: return self.body[0](x).tanh().relu()


class LevelsOfAnyNumber(Layers):
    def forward(self, x):
        ys = [self.one(row).relu() for row in x]
        for i in range(len(ys) - 1, 0, -1):
            ys[i - 1] += ys[i]  # backward-write: ys[i - 1] = ys[i - 1] + ys[i]
        return ys[0]


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] ** 2 * grad


class Exp(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return ctx.saved_tensors[0] * grad


class InputThatAFunctionSaved(Layers):
    def forward(self, x):
        h = self.one(x)
        h += Cube.apply(h)  # backward-write: h = h + Cube.apply(h)
        return h


class ResultThatAFunctionSaved(Layers):
    def forward(self, x):
        h = Exp.apply(self.one(x))
        h *= 2  # backward-write: h = h * 2
        return h


class AddsItsTranspose(Layers):
    def forward(self, x):
        h = self.one(x)
        h += h.t()  # overlap-write: h = h + h.t()
        return h


class SubtractsItsFirstColumn(nn.Module):
    def forward(self, x: Tensor):
        h = x.detach() * 2
        h -= h[:, :1]  # overlap-write: h = h - h[:, :1]
        return h


class ShiftsItself(nn.Module):
    def forward(self, x: Tensor):
        h = x.detach() * 2
        h[1:] = h[:-1]  # overlap-write: h[1:] = h[:-1].clone()
        return h


class OutWithGradients(Layers):
    def forward(self, x):
        h = torch.empty(4, 4)
        torch.add(self.one(x), x, out=h)  # out-write: h = self.one(x) + x
        return h


def merge(h: Tensor, other: Tensor) -> Tensor:
    h += other  # backward-write: h = h + other
    return h


class HelperWritesWhatIsSaved(Layers):
    def forward(self, x):
        return self.two(merge(self.one(x).relu(), x))


class InsertsALayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4))
        self.net.insert(0, nn.ReLU(True))

    def forward(self, x):
        return self.net(x)  # input-write: return self.net(x.clone())


class SetsTheFlagByName(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.ReLU()
        for module in self.modules():
            if isinstance(module, nn.ReLU):
                setattr(module, "inplace", True)  # noqa: B010

    def forward(self, x):
        return self.act(x)  # input-write: return self.act(x.clone())
