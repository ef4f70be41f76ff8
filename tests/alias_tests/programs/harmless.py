"""In-place code that is right, and only looks like the harmful kind."""

from contextlib import ExitStack, contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.one = nn.Linear(4, 4)
        self.two = nn.Linear(4, 4)
        self.norm = nn.BatchNorm1d(4)
        self.relu = nn.ReLU(inplace=True)
        self.drop = nn.Dropout(0.5)
        self.register_buffer("table", torch.randn(4, 4))
        self.register_buffer("mean", torch.zeros(4))
        self.register_buffer("cache", torch.zeros(8, 4))


class Residual(Layers):
    def forward(self, x):
        identity = x
        out = self.relu(self.norm(self.one(x)))
        out = self.norm(self.two(out))
        out += identity
        return self.relu(out)


class Copies(Layers):
    def forward(self, x: Tensor) -> Tensor:
        masked, picked = x[x > 0], x[[0, 1]]
        masked += 1
        picked.zero_()
        turned = x.t().contiguous()
        turned *= 2
        merged = x.permute(1, 0).reshape(-1)
        merged -= 1
        cast = x.to(torch.float32, copy=True).add_(1)
        tiled = x.repeat(1, 1).mul_(2)
        return x + turned + cast + tiled + masked.sum() + picked.sum() + merged.sum()


class CastOfAMask(Layers):
    def forward(self, x):
        keep = x > 0
        weights = keep.float()
        weights *= 2
        return torch.where(keep, weights, x)


class Numbers(nn.Module):
    def forward(self, x, step=0, scale: float = 1.0):
        before, rows = step, x.shape[0]
        step += 1
        scale *= 2
        rows -= 1
        total = 0
        for row in x:
            total += row
        return total * (step + before + scale + rows)


class FillsThroughViews(Layers):
    def forward(self, x):
        out = torch.zeros(4, 8)
        left, right = out[:, :4], out[:, 4:]
        left.copy_(x.detach())
        right.copy_(left * 2)
        out.view(-1)[0] = 1
        return out


class NormalisesAColumn(Layers):
    def forward(self, x):
        boxes = x.detach() * 2
        column = boxes[:, 0]
        column -= column.min()
        column /= column.max()
        return boxes


class DisjointHalves(Layers):
    def forward(self, x):
        h = self.one(x)
        low, high = h[:, :2], h[:, 2:]
        low *= 2
        return torch.cat([low, high], 1)


def _clip(t: Tensor) -> None:
    t.clamp_(-1, 1)


def _shift_(t: Tensor) -> Tensor:
    return t.add_(1)


class HelpersOnFreshTensors(Layers):
    def forward(self, x):
        h = self.one(x)
        _clip(h)
        _shift_(h)
        h = _shift_(h)
        self.relu(h)
        return h + _shift_(x.clone()) + x


def _into(target: Tensor, source: Tensor) -> Tensor:
    target += source
    return target


class CallSitesApart(Layers):
    def forward(self, x):
        return _into(self.one(x), x) + _into(x * 2, self.table) + x


class ReadBeforeTheWrite(Layers):
    def forward(self, x):
        h = self.one(x)
        skip = h
        mean = skip.mean()
        h -= mean
        return h + skip.shape[0] + torch.zeros_like(skip)


class StatesThatAreNew(Layers):
    def forward(self, x):
        h, states, copies = torch.zeros(4), [], []
        total = torch.zeros(4)
        for row in x:
            h = self.one(row) + h
            h += 1
            states.append(h)
            total += h
            copies.append(total.clone())
        return torch.stack(states) + torch.stack(copies)


class OwnSlots(Layers):
    def forward(self, x):
        sums = [torch.zeros(4) for _ in range(len(x))]
        for i in range(len(x)):
            sums[i] += x[i]
        scaled = []
        for item in sums:
            item *= 2
            scaled.append(item + 1)
        return torch.stack(sums) + torch.stack(scaled)


class AfterAllBlocks(Layers):
    def __init__(self, depth: int = 2) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(4, 4) for _ in range(depth))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        x += 1
        return x


class CopiesWhenItWrites(Layers):
    def forward(self, x):
        if self.training:
            x = x.clone()
        y = x + 1
        if self.training:
            x += 1
        return x + y


class OneArmEach(Layers):
    def _either(self, x):
        h = self.one(x)
        return h if x.dim() == 2 else h * self.two(x)

    def forward(self, x):
        h = self._either(x)
        h += x
        return h


class BeforeTheActivation(Layers):
    def forward(self, x):
        scores = self.one(x) @ x.T
        scores /= 2
        scores.masked_fill_(x > 9, -1e9)
        h = F.gelu(scores.softmax(-1) @ x)
        h += 1
        return h


class PseudoLabels(Layers):
    def forward(self, x):
        logits = self.one(x)
        labels = logits.softmax(-1).detach()
        labels[labels < 0.2] = 0
        return F.cross_entropy(logits, labels)


class TargetsWithoutGradients(Layers):
    def _targets(self, x):
        first, second = self.two(x).sigmoid().chunk(2)
        first *= 2
        return torch.cat([first, second])

    def forward(self, x):
        with torch.no_grad():
            targets = self._targets(x)
        return F.mse_loss(self.one(x), targets)


class DropoutBetween(Layers):
    def forward(self, x):
        h = self.drop(self.one(x).relu())
        h += x
        return h


class PiecesThatMayBeWritten(Layers):
    def forward(self, x):
        a, b = self.one(x).chunk(2)
        a = a.clone()
        a *= 2
        c, d = self.two(x).tensor_split(2)
        c += 1
        e, f = torch.ones(4, 4).chunk(2)
        e += 1
        return a + b + c + d + e + f


class RunningStatistics(Layers):
    def forward(self, x):
        if self.training:
            self.mean.mul_(0.9).add_(x.detach().mean(0), alpha=0.1)
            mean = self.mean
            mean += 0.1 * (x.detach().mean(0) - mean)
            with torch.no_grad():
                table = self.table
                table.lerp_(x, 0.1)
            _into(self.mean, x.detach()[0])
        return x - self.mean + self.table


class KeysAndValues(Layers):
    def forward(self, x):
        self.cache[:4] = x.detach()
        window = self.cache[:6]
        window[4:] = x.detach()[:2]
        return window.sum(0) + x


class BufferCopied(Layers):
    def _table(self) -> Tensor:
        return self.table.clone()

    def forward(self, x):
        h = self._table()
        h += x
        return h


class HooksThatMatter(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.seen = []
        self.one.register_forward_hook(self._scale_output)
        self.two.register_forward_pre_hook(self._silence)
        self.drop.register_forward_hook(self._redo)
        self.norm.register_forward_hook(self._record)

    def _scale_output(self, module, args, output):
        output *= 2

    def _silence(self, module, args):
        args[0][:, 0] = 0

    def _redo(self, module, args, output):
        args[0].mul_(2)
        return module.forward(args[0])

    def _record(self, module, args, output):
        copy = args[0].detach().clone()
        copy[0] = 0
        self.seen.append(copy)

    def forward(self, x):
        return self.norm(self.drop(self.two(self.one(x))))


class InPlaceOnlyWithoutGradients(Layers):
    def forward(self, x):
        p = self.one(x).softmax(-1)
        p = p * 2 if p.requires_grad else p.mul_(2)
        q = self.two(p).relu()
        if not self.training:
            q += 1
        return F.relu(q.tanh(), inplace=not self.training)


class CastsOnlyIntegers(nn.Module):
    def forward(self, x: Tensor, scale: Tensor = None) -> Tensor:
        if scale is not None:
            scale = scale.clone() if scale.is_floating_point() else scale.float()
            x = x * scale.clamp_(min=0)
        return x


class ReadsTheOtherColumns(Layers):
    def forward(self, x):
        boxes = self.one(x)
        corners = boxes[:, :2]
        corners += 1
        return torch.cat([corners * 2, boxes[:, 2:]], 1)


class OnlyTheWildcard(Layers):
    def __init__(self, transform=None) -> None:
        super().__init__()
        self.transforms = {"any": transform or torch.neg}

    def forward(self, x):
        h = self.transforms.get("".join("any"))(x)
        h += 1
        part = (x * 2).detach().split(2)[0]
        part += 1
        return h + x + part.sum()


class UpdatesParametersUnwatched(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))
        nn.init.normal_(self.gain)

    @torch.no_grad()
    def _project(self):
        self.gain.clamp_(0, 1)

    def forward(self, x):
        self._project()
        self.gain.data.mul_(0.9)
        self.gain.detach().add_(0.1)
        nn.init.eye_(self.one.weight)
        probe = torch.zeros(4, requires_grad=True)
        with torch.no_grad():
            probe += 1
        probe.requires_grad_(False)
        probe *= 2
        return x + probe


class UpdatesFrozenParameters(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.count = nn.Parameter(torch.zeros(()), requires_grad=False)
        for p in self.two.parameters():
            p.requires_grad = False

    def forward(self, x):
        self.count += 1
        self.two.weight.lerp_(self.one.weight.detach(), 0.1)
        return self.one(x)


class ExpandedButSafe(Layers):
    def forward(self, x):
        copied = x.mean(0).expand(4, -1).contiguous()
        copied += 1
        batch = self.one(x).expand(1, -1, -1)
        batch += 1
        mask = torch.ones(1, 4).expand(4, -1)
        mask.fill_(2)
        return copied + batch + mask


class LastLayerHasNoActivation(nn.Module):
    def __init__(self, sizes=(4, 4, 4)) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(size, size) for size in map(int, sizes))
        self.depth = sum(1 for _ in self.layers)

    def forward(self, x):
        for i, layer in enumerate(self.layers):
            x = F.relu(layer(x)) if i < self.depth - 1 else layer(x)
        x[..., :2] += 1
        return x


class Stem(nn.Sequential):
    def __init__(self) -> None:
        super().__init__()
        self.add_module("layer", vars(nn)["Linear"](4, 4))


class AfterALayerThatIsNotKnown(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = Stem()

    def forward(self, x):
        h = self.stem(x)
        h += 1
        return h


def _centred(row: Tensor) -> Tensor:
    row -= row.mean()
    return row


class MendsRowsWhereTheyAre(nn.Module):
    def forward(self, x):
        table = x.detach() * 2
        for i in range(len(table)):
            table[i] = _centred(table[i])
        weights = x.detach().exp()
        for i in range(len(weights)):
            row = weights[i]
            large = row > 2
            row[large] = 0
            top = row.max()
            row[large] = top
        return table + weights


class SamplesOnlyInTraining(Layers):
    def forward(self, x):
        spread = self.one(x).exp()
        if self.training:
            spread = spread * torch.randn(4)
        return spread.add_(x)


class Remembers(nn.Module):
    def forward(self, x, memory: dict | None = None):
        if memory is not None:
            memory["last"] = x.detach()
        return x * 2


class PassesOnADict(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = Remembers()

    def forward(self, x, memories=None):
        return self.inner(x, memories["inner"] if memories else None)


def _grey(x: Tensor, channels: int) -> Tensor:
    grey = x.mean(0, keepdim=True)
    return grey.expand(3, -1) if channels == 3 else grey


class ExpandedOnlyForOtherCallers(nn.Module):
    def forward(self, x):
        return _grey(x, 1).floor_() + _grey(x, 3)


class MarksACache(Layers):
    def forward(self, x, cache=None):
        h = self.one(x)
        if cache is not None:
            cache.update(h)
            cache.is_fresh[len(h)] = True
        return h


class FasterWhenAskedTo(Layers):
    def _in_place(self, x):
        return self.one(x).sigmoid_().mul_(x)

    def forward(self, x, inplace: bool = False):
        if inplace:
            return self._in_place(x)
        return self.one(x).sigmoid() * x


class CopiesOntoItself(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("direction", torch.ones(4))

    def forward(self, x):
        v = self.direction
        with torch.no_grad():
            v = v if x.dim() else v * 2
            self.direction.copy_(v)
        return x * v


class AddsItselfElementwise(nn.Module):
    def forward(self, x: Tensor):
        h = x.detach() * 2
        h += h
        h[0] += h[1]
        h[:2] = h[2:]
        h -= h.T.clone()
        h.T.add_(h.t())
        torch.mul(h, h, out=h)
        return h


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(2 * x)
        return torch.mul(x, x, out=torch.empty_like(x))

    @staticmethod
    def backward(ctx, grad):
        return ctx.saved_tensors[0] * grad


class SavesOnlyItsOwnCopy(Layers):
    def forward(self, x):
        h = self.one(x)
        h += Square.apply(h).mul_(2)
        return h


class FillsADestination(Layers):
    def forward(self, x, into=None):
        if into is None:
            return self.one(x)
        into[:] = self.one(x)
        return into


class _AddsToWhatItIsGiven(nn.Module):
    def forward(self, x: Tensor):
        x += 1
        return x


class GivesAFreshTensor(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.inner = _AddsToWhatItIsGiven()

    def forward(self, x):
        return self.inner(self.one(x))


class OneFlagTestedTwice(Layers):
    def forward(self, x, mode: int = 0, keep=True):
        h = x if mode == 1 else x * 2
        y = h
        if keep:
            y = y.clone()
        y = y.view(4, 4)
        if 1 != mode and keep:  # noqa: SIM300
            y += 1
        return y + h


class MasksOfIntegers(Layers):
    def forward(self, x):
        order = x.argsort(0)
        keep = order[:, 0] > 0
        picked = order[keep]
        keep.logical_not_()
        return self.one(x) * picked.sum()


class Record(dict):
    pass


class CallsMethodsOfBuiltins(Layers):
    def forward(self, x):
        record, rows = Record(x=x), []
        list.append(rows, dict.get(record, "x") * 2)
        rows[0] += record.get("x")
        return rows[0]


@contextmanager
def frozen():
    with torch.no_grad():
        yield


class StopsGradientsIndirectly(Layers):
    def forward(self, x):
        with frozen():
            self.one.weight.mul_(0.9)
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            self.two.weight.mul_(0.9)
        return self.one(x)


class RemovesItems(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Sigmoid())
        del self.net[-1]
        self.net.pop(1)

    def forward(self, x):
        results = [self.net(x).add_(1), self.net(x).relu()]
        results.reverse()
        self.forget({"x": x})
        results.insert(0, self.net(x))
        results[0] += 1
        results[2] += 1
        return sum(results)

    def forget(self, state):
        del state["x"]
        torch.zeros(1).add_(1)


class SwitchesLayersOff(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.ReLU(True), nn.ELU(inplace=True)
        self.third = nn.Sequential(nn.Linear(4, 4), nn.SiLU())
        for name, child in self.named_children():
            if isinstance(child, nn.ReLU):
                setattr(self, name, nn.ReLU())
        for module in self.modules():
            if hasattr(module, "inplace") and type(module).__name__ == "ELU":
                module.inplace = False

    def forward(self, x):
        return self.third(self.first(x) + self.second(x))


class NamesItsTests(Layers):
    def forward(self, x: Tensor, mask: Tensor | None = None, flip: bool = True, shift: bool = True):
        has_mask = mask is not None
        h = self.one(x).sigmoid()
        if has_mask:
            x = x * mask
        if mask is not None:
            x /= 2
        if flip or shift:
            h = h.clone()
        if flip:
            h *= -1
        if shift:
            h += 1
        return h + x


class TapsBeforeTheLastLayer(nn.Module):
    def __init__(self, starts_with_relu: bool = True):
        super().__init__()
        self.stack = nn.Sequential()
        for i in range(3):
            if starts_with_relu:
                self.stack.add_module(f"act{i}", nn.ReLU(inplace=i > 0))
            self.stack.add_module(f"linear{i}", nn.Linear(4, 4))

    def forward(self, x):
        tap = x
        last = len(self.stack) - 1
        for i, layer in enumerate(self.stack):
            if i < last:
                tap = layer(tap)
            else:
                x = layer(tap) + x
        return x + tap
