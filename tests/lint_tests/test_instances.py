"""Classes that change as they are built, or are built in ways that have to be guessed."""

import pytest

SCRIPTABLE = """
    import abc
    from torch.nn.modules.loss import _Loss

    import numpy as np

    class Spread(nn.Module):
        def __init__(self, skip=False, size=1):
            super().__init__()
            self.skip = skip if isinstance(skip, (list, np.ndarray)) else [skip] * 3
            self.sizes = size if isinstance(size, np.generic) else [size]

        def forward(self, x):
            return x * self.sizes[0] if self.skip[0] else -x

    class Cached:
        def recall(self, x):
            return x

    def with_cache(cls):
        cls.__bases__ = (Cached, *cls.__bases__)
        return cls

    @with_cache
    class Decorated(nn.Module):
        def forward(self, x):
            return self.recall(x)

    def spread(self, x):
        return x

    class Generated(nn.Module):
        def __init__(self):
            super().__init__()
            self.__class__.spread = spread

        def spread(self, *values):
            return values

        def forward(self, x):
            return self.spread(x)

    class Stage(abc.ABC):
        @abc.abstractmethod
        def forward(self, *values): ...

    class Relu(nn.ReLU, Stage): ...

    class Holder(nn.Module):
        def __init__(self, stage: Stage):
            super().__init__()
            self.stage = stage

        def forward(self, x):
            return self.stage(x)

    class Chosen(nn.Module):
        def __init__(self, kind: str):
            super().__init__()
            if kind == "batch":
                self.norm = nn.BatchNorm1d(2)
            elif kind == "layer":
                self.norm = nn.LayerNorm(2)

        def forward(self, x):
            return self.norm(x)

    class Mixed(nn.Module):
        def __init__(self, shares: List[float]):
            super().__init__()
            self.paths = nn.ModuleList()
            for share in shares:
                if share > 0:
                    self.paths.append(nn.ReLU())

        def forward(self, x) -> Tensor:
            total = 0.0
            for path in self.paths:
                total = total + path(x)
            return total

    def keep(owner, values):
        for name, value in values.items():
            if name != "self" and not name.startswith("_"):
                setattr(owner, name, value)

    class Kept(nn.Module):
        def __init__(self, gain: float, more: dict):
            super().__init__()
            keep(self, locals())
            keep(self, more)

        def forward(self, x):
            return x * self.gain + self.shift

    class Insisting(nn.Module):
        def __init__(self, body: nn.Module = None):
            super().__init__()
            self.body = body
            assert self.body is not None

        def forward(self, x):
            return self.body(x) if x.dim() else x

    class Ranked(nn.Module):
        def rank(self):
            raise NotImplementedError

        def forward(self, x):
            return x.dim() - self.rank()

    class Scaled(_Loss):
        def forward(self, x):
            for step in range(2):
                size, _ = x.shape
                if step > 0:
                    x, _ = x.max(0)
            return x.sum() if self.reduction == "sum" else x

    if __name__ != "__main__":
        built = [Decorated(), Generated(), Holder(Relu()), Chosen("layer"), Mixed([1.0]), Scaled()]
        built += [Kept(1.0, {"shift": 1.0}), Insisting(Relu())]
        list(map(torch.jit.script, built))
"""


def test_what_scripts_has_no_finding(lint, torch_verdicts):
    lint.module(SCRIPTABLE)
    lint.module(SCRIPTABLE.replace("self.reduction", "self.reducer"), "misspelt.py")
    verdicts = torch_verdicts(lint.project.root)
    assert verdicts["net.py"] is None
    assert "reducer" in verdicts["misspelt.py"]
    found = lint.found("--script", "--select", "script")
    assert found == [("misspelt.py", "script-attribute", "error")]


def test_inherited_code_that_its_own_class_compiles_gets_a_warning(lint):
    lint.module("""
        class Base(nn.Module):
            def scale(self, x, size: int):
                return x * size

            def forward(self, x):
                return self.scale(x, x.size(0))  # warning: script-parameter

        class Child(Base):
            def scale(self, x, size):
                return x / size
    """)
    lint.assert_marks("--script")


def test_what_only_some_instances_lack_stays_a_warning_beside_another_fault(lint):
    lint.module("""
        class Net(nn.Module):
            def __init__(self, depth=3):
                super().__init__()
                self.depth = depth
                if depth > 1:
                    self.rest = nn.ModuleList([nn.ReLU(), nn.Tanh()])

            def forward(self, x, i: int):
                if self.depth > 1:
                    x = self.rest[i](x)
                return x
    """)
    assert [found[1:] for found in lint.found("--script")] == [
        ("script-attribute", "warning"),
        ("script-index", "error"),
    ]


MASKED = """
    class Net(nn.Module):
        def forward(
            self,
            x,
            mask=None,  # warning: script-parameter
            spare=None,
        ):
            return x if mask is None else x * mask

    torch.jit.script(Net())(torch.ones(1))
"""


def test_a_bare_none_default_that_fails_when_called(lint, torch_verdicts):
    before = lint.module(MASKED).read_text()
    lint.assert_marks()
    assert lint.run("check", "--fix")[0] == 0
    lint.project.write("before.py", before)
    verdicts = torch_verdicts(lint.project.root)
    assert verdicts["net.py"] is None
    assert verdicts["before.py"] is not None


@pytest.mark.parametrize(
    "source",
    [
        # Another file may script it with a tensor.
        """
        def scale(x, by):
            return x * by

        @torch.jit.script
        def double(x):
            return scale(x, 2)
        """,
        # An instance with a gate compiles a use that the known ones prune.
        """
        class Inner(nn.Module):
            def __init__(self, **parts):
                super().__init__()
                self.gate = parts.get("gate")

            def forward(self, x, state):
                if self.gate is not None:
                    x = x + state
                return x

        class Outer(nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = Inner()

            def forward(self, x):
                return self.inner(x, None)
        """,
    ],
)
def test_a_fix_that_may_break_unseen_callers_is_not_safe(lint, source):
    lint.module(source)
    assert lint.run("check", "--script", "--diff")[1] == ""
    assert lint.run("check", "--script", "--diff", "--unsafe-fixes")[1] != ""


@pytest.mark.parametrize(("version", "mark"), [("2.0.1", "  # error: script-{}"), ("9.0.0", "")])
def test_a_later_torch_may_have_more(lint, monkeypatch, version, mark):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    folder = ".venv/lib/python3/site-packages/torch"
    lint.project.write(f"{folder}/version.py", f"__version__ = '{version}+cpu'\n")
    lint.module(f"""
        @torch.jit.script
        def run(x):
            a = F.brand_new(x){mark.format("attribute")}
            b = x.brand_new(){mark.format("attribute")}
            c = torch.relu(x, brand_new=True){mark.format("argument")}
            d = torch.sigmod(x)  # error: script-attribute
            e = x.numpy()  # error: script-attribute
            f = x.nonzero(as_tuple=True)  # error: script-argument
    """)
    lint.assert_marks()
