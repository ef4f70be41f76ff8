"""Fill the blanks of a case with tensors, axes and sizes that mostly fit each other."""

import math
import random
import re
from string import Formatter

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def tensor(sizes, dtype="float32", maker="ones"):
    written = ", ".join(map(str, sizes)) or "()"
    return f"torch.{maker}({written}{'' if dtype == 'float32' else f', dtype=torch.{dtype}'})"


class Draw(Formatter):
    """A blank such as `{x}` or `{x:2}` calls the method of that name. `x` has the sizes `own`."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, template):
        self.own = self._sizes(self.random.choice([0, 1, 2, 2, 3, 3, 3, 4]))
        return self.format(template)

    def get_value(self, key, args, kwargs):
        return getattr(self, key)

    def format_field(self, value, format_spec):
        return str(value(*[int(format_spec)] if format_spec else []))

    def _rarely(self):
        return self.random.random() < 0.12

    def _sizes(self, rank):
        return [self.n() for _ in range(rank)]

    def _near(self, sizes):
        sizes = [*sizes]
        if self._rarely():
            sizes.insert(0, self.n())
        if sizes and self._rarely():
            sizes[self.random.randrange(len(sizes))] = self.n()
        return sizes

    def _thin(self):
        kept = self.own[self.random.choice([0, 0, 1, 2]) :]
        return self._near(1 if self.random.random() < 0.25 else size for size in kept)

    def n(self):
        return self.random.choice([1, 2, 2, 3, 4, 4, 6])

    def z(self):
        return self.random.randint(-3, 5)

    def flag(self):
        return self.random.random() < 0.5

    def dtype(self):
        return f"torch.{self.random.choice([*DTYPES, 'long', 'float', 'half', 'cfloat'])}"

    def number(self):
        return self.random.choice([2, 0.5, True])

    def x(self, rank=None):
        if rank is not None:
            self.own = self._sizes(rank + self._rarely())
        return tensor(self.own)

    def any(self):
        """`x` in any dtype."""
        return tensor(self.own, self.random.choice(DTYPES))

    def whole(self):
        return tensor(self.own, "int64")

    def complex(self):
        return tensor(self.own, "complex64")

    def twin(self):
        return tensor(self._near(self.own))

    def thin(self):
        """One that broadcasts to `x`."""
        return tensor(self._thin())

    def thin_any(self):
        return tensor(self._thin(), self.random.choice(DTYPES))

    def thin_whole(self):
        return tensor(self._thin(), "int32")

    def mask(self):
        return tensor(self._thin(), "float32" if self._rarely() else "bool")

    def index(self, rank=None):
        sizes = self._near(self.own) if rank is None else self._sizes(rank)
        return tensor(sizes, "float32" if self._rarely() else "int64", "zeros")

    def part(self):
        """One that differs from `x` in the axis that was drawn last."""
        sizes = [*self.own]
        if -len(sizes) <= self.chosen < len(sizes):
            sizes[self.chosen] = self.n()
        return tensor(self._near(sizes), self.random.choice(["float32", "int64"]))

    def factor(self, rank=None):
        """One that `x` can be multiplied by."""
        batch = self._thin()[:-2] if rank is None else self.own[:-2]
        is_vector = rank == 1 or (rank is None and self._rarely())
        inner = self.own[-1:] or [1]
        return tensor(self._near(inner if is_vector else [*batch, *inner, self.n()]))

    def square(self):
        self.own = [*self.own[:-2], side := self.n(), side]
        return f"(torch.eye({side}, {side + self._rarely()}) * {tensor([*self.own[:-2], 1, 1])})"

    def axis(self, extra=0):
        rank = max(len(self.own) + extra, 1) + self._rarely()
        self.chosen = self.random.randrange(-rank, rank)
        return self.chosen

    def axes(self):
        return self.axis(), self.axis()

    def order(self):
        rank = max(len(self.own) + self._rarely(), 1)
        axes = [n - rank * self.flag() for n in self.random.sample(range(rank), rank)]
        return self._listed([*axes[:-1], 0] if self._rarely() else axes)

    def sizes(self):
        return self._listed([-1 if self._rarely() else n for n in self._near(self.own)] or [0])

    def regrouped(self):
        """Other sizes for the elements of `x`."""
        left, sizes = math.prod(self.own), []
        while self.flag():
            sizes.append(self.random.choice([n for n in range(1, 7) if left % n == 0]))
            left //= sizes[-1]
        sizes.insert(self.random.randint(0, len(sizes)), -1 if self.flag() else left)
        return self._listed(self._near(sizes))

    def stretched(self):
        sizes = [self.n() if size == 1 else self.random.choice([size, -1]) for size in self.own]
        return self._listed(self._near(sizes) or [2])

    def pieces(self):
        """Lengths that make up the first axis."""
        cut = self.random.randint(0, length := [*self.own, 1][0])
        return self._near([cut, length - cut])

    def indices(self):
        def bound():
            return self.random.choice(["", "", self.z()])

        def one():
            step = self.random.choice(["", "", "", ":2", ":3", ":-1" if self._rarely() else ""])
            listed = f"[{self._listed([0] * self.random.choice([1, 2, 2]))}]"
            plain = [f"{bound()}:{bound()}{step}", ":", "None", self.random.randint(-2, 1)]
            return self.random.choice(
                [*plain, *plain, listed, self.index(self.random.randrange(3))]
            )

        indices = [one() for _ in range(self.random.randint(1, len(self.own) + 1))]
        if self.flag():
            indices.insert(self.random.randint(0, len(indices)), "...")
        return self._listed(indices)

    def _listed(self, items):
        return ", ".join(map(str, items))


def blurred(text, seed):
    """The same case, with some of its tensors and numbers out of the analysis' sight."""
    draw = random.Random(seed)

    def hide_tensor(found):
        hidden = f"eval({found[0]!r})"
        last = ", ".join(found[1].split(", ")[-draw.randint(1, 2) :])
        with_last_axes = f"({hidden} * torch.ones({last}, dtype=torch.bool))"
        return draw.choice([found[0], found[0], hidden, with_last_axes])

    def hide_number(found):
        return f"eval({found[1]!r})" if found[1] and draw.random() < 0.12 else found[0]

    text = re.sub(r"torch\.(?:ones|zeros)\((\d(?:, \d)*)(?:, dtype=[\w.]+)?\)", hide_tensor, text)
    return re.sub(r"'.*?'|(?<![\w.])(-?\d+)(?![\w.])", hide_number, text)
