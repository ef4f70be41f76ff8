"""`nncheck annotate`."""

import textwrap

import pytest

from tests.gate_tests import pooling

ALL_LAYERS = """
import torch, pooling as p

for rank in (1, 2, 3):
    x, layer = torch.ones(1, 1, *[4] * rank), lambda name: getattr(p, f"{name}{rank}d")
    for size in (2, (2,) * rank):
        for flag in (False, True):
            values = layer("MaxPool")(size, return_indices=flag)(x)
            layer("AdaptiveMaxPool")(size, return_indices=flag)(x)
        layer("MaxUnpool")(size)(*values, output_size=list(x.shape))
        layer("AvgPool")(size)(x), layer("AdaptiveAvgPool")(size)(x)
    layer("LPPool")(2, 2)(x), layer("LPPool")(1.5, 2)(x)
    for flag in (False, True) if rank > 1 else ():
        layer("FractionalMaxPool")(2, output_ratio=0.5, return_indices=flag)(x)
"""
TYPED_USE = """
from typing import assert_type
from torch import Tensor
import pooling as p

def use(x: Tensor) -> None:
    assert_type(p.MaxPool2d(2)(x), Tensor)
    assert_type(p.MaxPool2d(2, return_indices=True)(x), tuple[Tensor, Tensor])
    assert_type(p.AdaptiveMaxPool1d(2)(x), Tensor)
    assert_type(p.AdaptiveMaxPool1d(2, True)(x), tuple[Tensor, Tensor])
"""


def annotated(project, source, *, name="model.py"):
    path = project.write(name, source)
    done = project.nncheck("annotate", name)
    assert done.returncode == 0, done.stderr
    return path.read_text(), done.stderr


@pytest.mark.slow
def test_restores_torch_s_own_pooling(project):
    project.write("use.py", ALL_LAYERS)
    path = project.write("pooling.py", pooling.stripped())
    done = project.nncheck("annotate", "--script", "use.py")
    assert done.returncode == 0, done.stderr
    assert "not annotated" not in done.stderr
    assert "output_ratio: Optional[Union[float, Tuple[float, float]]]" in path.read_text()
    assert "norm_type: float," in path.read_text()

    project.write("typed_use.py", TYPED_USE)
    checked = project.python("-m", "mypy", "--follow-imports=silent", "typed_use.py")
    assert checked.returncode == 0, checked.stdout
    report = project.report("run", "--script", "use.py")
    assert (report["exit"], report["unchecked"]) == (0, [])
    assert "20 classes under TorchScript" in report["stderr"]


def test_writes_and_corrects_as_the_file_spells(project):
    before = """
        from typing import List, Optional, Tuple

        import nnref
        from nnref import nn


        class Net(nn.Module):
            offset: nnref.Tensor

            def __init__(self, ratio: int, act=nn.ReLU, sizes: Tuple[int] = (1,), **extra):
                super().__init__()
                self.register_buffer("offset", None)
                self.register_buffer("mean", nnref.ones(1) if ratio else None)

            def forward(self, x, mask=None, *, unknown=None) -> List[nnref.Tensor]:  # stays
                return x, mask is None

            def pick(self, x, both=False):
                return (x, x) if both else x

            def unseen(self, x, pair=False):
                return (x, x) if pair else x

            def again(self, other: Optional[int]):
                return nn.Sequential(self)


        x = nnref.ones(1)
        net = Net(1)
        Net(0.5, sizes=(1, 2), more=1)
        net(x), net(x, x), net.pick(x), net.pick(x, True), net.unseen(x), net.again([Net(1)])
        net.again(1)
    """
    after = """
        from typing import Callable, List, Literal, Optional, Tuple, Union, overload

        import nnref
        from nnref import nn


        class Net(nn.Module):
            offset: Optional[nnref.Tensor]

            mean: Optional[nnref.Tensor]

            def __init__(
                self,
                ratio: float,
                act: Callable[..., nn.Module] = nn.ReLU,
                sizes: Tuple[int, ...] = (1,),
                **extra,
            ) -> None:
                super().__init__()
                self.register_buffer("offset", None)
                self.register_buffer("mean", nnref.ones(1) if ratio else None)

            def forward(
                self, x: nnref.Tensor, mask: Optional[nnref.Tensor] = None, *, unknown=None
            ) -> Tuple[nnref.Tensor, bool]:  # stays
                return x, mask is None

            @overload
            def pick(self, x: nnref.Tensor, both: Literal[False] = ...) -> nnref.Tensor: ...
            @overload
            def pick(
                self,
                x: nnref.Tensor,
                both: Literal[True],
            ) -> Tuple[nnref.Tensor, nnref.Tensor]: ...
            @overload
            def pick(
                self,
                x: nnref.Tensor,
                both: bool = ...,
            ) -> Union[nnref.Tensor, Tuple[nnref.Tensor, nnref.Tensor]]: ...
            def pick(
                self, x: nnref.Tensor, both: bool = False
            ) -> Union[nnref.Tensor, Tuple[nnref.Tensor, nnref.Tensor]]:
                return (x, x) if both else x

            @overload
            def unseen(
                self,
                x: nnref.Tensor,
                pair: Literal[False] = ...,
            ) -> nnref.Tensor: ...
            @overload
            def unseen(
                self,
                x: nnref.Tensor,
                pair: Literal[True],
            ) -> Tuple[nnref.Tensor, nnref.Tensor]: ...
            @overload
            def unseen(
                self,
                x: nnref.Tensor,
                pair: bool = ...,
            ) -> Union[nnref.Tensor, Tuple[nnref.Tensor, nnref.Tensor]]: ...
            def unseen(
                self, x: nnref.Tensor, pair: bool = False
            ) -> Union[nnref.Tensor, Tuple[nnref.Tensor, nnref.Tensor]]:
                return (x, x) if pair else x

            def again(self, other: Optional[Union[int, List[nn.Module]]]) -> nn.Sequential:
                return nn.Sequential(self)
    """
    text, _ = annotated(project, before)
    assert text.startswith(textwrap.dedent(after).lstrip("\n"))
    assert annotated(project, text)[0] == text


def test_an_old_fault_is_not_blamed_on_edits_that_move_it(project):
    text, said = annotated(
        project,
        """
        import numpy
        from nnref import nn

        class Net(nn.Module):
            def __init__(self, drop=0, act=nn.ReLU):
                super().__init__()

            def train(self, mode=True):
                return self

            def pick(self, first=1, both=False):
                return (1, 1) if both else 1

            def sized(self, size: int) -> None:
                pass

            def meant(self, size: int) -> None:  # nncheck: ignore
                pass

        net = Net().train()
        net.sized(numpy.int64(1)), net.meant(0.5), net.pick(), net.pick(both=True)
        """,
    )
    assert "not annotated: the edit" not in said
    assert "drop: float = 0" in text
    assert 'mode: bool = True) -> "Net":' in text
    assert (
        "def pick(self, first: int = ..., *, both: Literal[True]) -> Tuple[int, int]: ..." in text
    )
    assert "def meant(self, size: int)" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_keeps_encoding_and_line_ends_and_diff_changes_nothing(project, encoding):
    lines = ["# coding: latin-1" if encoding == "latin-1" else "", "from nnref import nn"]
    lines += ["class Größe(nn.Module):", "\tdef forward(self, größe):", "\t\treturn größe", ""]
    data = "\r\n".join(lines).encode(encoding)
    (project.root / "model.py").write_bytes(data)
    project.write("use.py", "import model\nmodel.Größe()(1)")

    done = project.nncheck("annotate", "--diff", "use.py", errors="replace")
    assert done.returncode == 1
    assert done.stdout.startswith("--- model.py")
    assert (project.root / "model.py").read_bytes() == data

    assert project.nncheck("annotate", "--export", "-m", "use").returncode == 0
    expected = "\r\n".join(lines).replace("größe):", "größe: int) -> int:").encode(encoding)
    assert (project.root / "model.py").read_bytes() == expected


def test_uses_the_new_forms_where_no_python_can_fail_on_them(project):
    source = """
        from __future__ import annotations
        from nnref import nn

        class Net(nn.Module):
            def forward(self, sizes=None):
                return 1

        Net()([1])
    """
    assert "sizes: Sequence[int] | None = None" in annotated(project, source)[0]


def test_leaves_a_parameter_whose_other_types_were_not_seen(project):
    before = """
        from nnref import nn

        class Net(nn.Module):
            def forward(self, wave, size, count):
                if not isinstance(count, int):
                    raise TypeError
                if isinstance(wave, str):
                    wave = (1.0, 2.0)
                return size if isinstance(size, int) else size[0]

        Net()("haar", 1, 1), Net()("haar", (1, 2), 1)
    """
    text, said = annotated(project, before)
    assert "(self, wave, size: Union[int, Tuple[int, int]], count: int)" in text
    assert "`wave` was not annotated" in said


def test_writes_what_the_body_needs(project):
    before = """
        from __future__ import annotations
        from nnref import nn

        class Net(nn.Module):
            def forward(self, layers, maybe, default, needed, made) -> "Missing":
                if needed is None:
                    raise ValueError
                default = 1 if default is None else default
                made = {}.get(made)
                if maybe is not None and made is None:
                    return layers[0]

        Net()(nn.ModuleList([nn.ReLU()]), 1, 1, 1, 1)
    """
    wanted = (
        "layers: nn.ModuleList, maybe: int | None, default: int | None, needed: int, made: int,"
    )
    text, said = annotated(project, before)
    assert wanted in " ".join(text.split())
    assert "not corrected" in said
