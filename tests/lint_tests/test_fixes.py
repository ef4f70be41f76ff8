"""`--fix` and `--diff`."""

import pytest

from nncheck.source import editing
from nncheck.source.file import SourceError, SourceFile

BROKEN = """
    import torch
    from torch import nn


    def bounds(sizes: list[int], keep=True):  # née bounds
        found = []
        for size in sizes:
            found.append(size * 2)
        return found


    def count(x, n):
        for _ in range(n):
            x = x + 1
        return x


    class Net(nn.Module):
        '''Text.'''

        def __init__(self, indices: bool = True, ratio: int = 0.5):
            super().__init__()
            self.indices = indices

        def forward(self, x: torch.Tensor, mask: torch.Tensor = None) -> torch.Tensor:
            last = None
            if mask is not None:
                last = count(x * mask, 2)
            pooled = nn.functional.max_pool1d(x, 1, return_indices=self.indices)
            wide = nn.functional.interpolate(x[None], scale_factor=2).view(x.size(1) ** 2)
            return x.repeat(bounds([1, 1])), last


    model, x = Net(), torch.ones(1, 2)
    assert torch.equal(torch.jit.script(model)(x, x)[1], model(x, x)[1])
"""


def test_fixed_code_scripts_and_needs_no_more(lint, torch_verdicts):
    path = lint.project.write("net.py", BROKEN)
    assert lint.run("check", "--fix", "--unsafe-fixes")[0] == 0
    fixed = path.read_text(encoding="utf-8")
    for text in (
        "from typing import Final",
        "(sizes: list[int], keep: bool = True):  # née bounds",
        "found: list[int] = []",
        "def count(x, n: int)",
        "    indices: Final[bool]\n",
        "ratio: float = 0.5",
        "scale_factor=2.0).view(int(x.size(1) ** 2))",
        "mask: Optional[torch.Tensor] = None) -> tuple[torch.Tensor, Optional[torch.Tensor]]:",
        "last: Optional[torch.Tensor] = None",
    ):
        assert text in fixed
    assert lint.run("check", "--diff")[:2] == (0, "")
    lint.project.write("before.py", BROKEN)
    verdicts = torch_verdicts(lint.project.root)
    assert verdicts["net.py"] is None
    assert verdicts["before.py"] is not None


@pytest.mark.parametrize(
    ("encoding", "newline", "head"),
    [("utf-8-sig", "\r\n", ""), ("latin-1", "\n", "# coding: latin-1\n")],
)
def test_encoding_and_line_ends_are_kept(lint, encoding, newline, head):
    plain = lint.project.write("plain.py", BROKEN)
    other = plain.with_name("other.py")
    other.write_text(head + plain.read_text("utf-8"), encoding=encoding, newline=newline)
    other.chmod(0o755)
    lint.run("check", "--fix")
    expected = (head + plain.read_text("utf-8")).replace("\n", newline)
    assert other.read_bytes() == expected.encode(encoding)
    assert other.stat().st_mode & 0o777 == 0o755


def test_diff_changes_nothing(lint):
    path = lint.project.write("net.py", BROKEN)
    before = path.read_bytes()
    code, out, _ = lint.run("check", "--diff")
    assert (code, path.read_bytes()) == (1, before)
    assert {"-    found = []", "+    found: list[int] = []"} < set(out.splitlines())


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("@torch.jit.script\ndef f(x) -> float: return 1", "-> float: return 1.0"),
        ("@torch.jit.unused\ndef f(x: int) -> int: return x / 2", "-> float"),
        # Callers may pass tensors, as the test of `low` shows.
        (
            "@torch.jit.script\ndef f(x, low=-1.0, high=1.0):\n"
            "  return x + (low if isinstance(low, float) else 0.0) * high",
            "low: float = -1.0, high: float = 1.0",
        ),
        # It scripts as it is, and would not with `Optional`.
        ("def f(x, bias: Tensor = None): return x + bias", "bias: Optional[Tensor] = None"),
    ],
)
def test_unsafe_fixes_wait(lint, source, change):
    path = lint.module(source)
    assert lint.run("check", "--fix")[0] == 1
    assert source in path.read_text()
    lint.run("check", "--fix", "--unsafe-fixes")
    assert change in path.read_text()


def test_a_silenced_finding_is_not_fixed_after_lines_move(lint):
    source = BROKEN.replace("found.append(size * 2)", "found.append(size * 2)  # nncheck: ignore")
    path = lint.project.write("net.py", source)
    lint.run("check", "--fix", "--unsafe-fixes")
    assert "Final" in path.read_text("utf-8")
    assert "found = []" in path.read_text("utf-8")


def test_a_file_that_changed_meanwhile_is_kept(project):
    path = project.write("net.py", "a = 1\n")
    file = SourceFile(path)
    path.write_text("a = 2\n")
    with pytest.raises(SourceError, match="changed since"):
        editing.write(file, "a = 3\n")
    assert [(p.name, p.read_text()) for p in project.root.iterdir()] == [("net.py", "a = 2\n")]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x: Tensor) -> Sequence[Tensor]: return tuple([x, x])",
        "def f(x: Tensor) -> Sequence[Tensor]: return x.unbind(0)",
        "def f(x: Tensor) -> torch.Size: return x.shape",
        "def f(shape: torch.Size) -> int: return len(shape)",
        "def f(parts: Sequence[Tensor]) -> int: return len(parts)",
        "def f(x: Tensor):\n    parts: Sequence[Tensor] = x.unbind(0)\n    return parts[0]",
        "def f(x: Tensor) -> Tuple[int, int]: return x.shape",
        "def f(x: Tensor, gain=1): return x * gain",
        "def f(device=None): return torch.ones(1, device=device)",
        "def f(x: Tensor) -> Tensor: return g(x)\ndef g(x: Optional[Tensor]): return x",
    ],
)
def test_an_annotation_that_may_be_true_in_python_is_changed_only_on_request(lint, source):
    path = lint.module(f"@torch.jit.script\n{source}")
    lint.run("check", "--fix")
    assert source in path.read_text()
    lint.run("check", "--fix", "--unsafe-fixes")
    assert source not in path.read_text()


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("def f(x: Tensor) -> Sequence[Tensor]: return [x, x]", "-> List[Tensor]"),
        ("def f(x):\n    all_: Sequence[int] = [1]\n    return all_", "all_: List[int]"),
        ("def f(x: torch.tensor): return x", "x: Tensor"),
        ("def f(x: Tensor) -> (Tensor, int): return x, 1", "-> Tuple[Tensor, int]"),
        ("def f(x: Tensor) -> Tensor: return x, 1", "-> Tuple[Tensor, int]"),
    ],
)
def test_an_annotation_that_is_shown_to_be_true_is_safe(lint, source, change):
    path = lint.module(f"@torch.jit.script\n{source}")
    assert lint.run("check", "--fix")[0] == 0
    assert change in path.read_text()


@pytest.mark.parametrize(
    ("head", "optional", "pair"),
    [
        ("", "Optional[int]", "Tuple[int, int]"),
        ("def g(a: 'int | None'):\n    b: list[int] = []", "Optional[int]", "Tuple[int, int]"),
        ("def g(a: list[int]): ...", "Optional[int]", "tuple[int, int]"),
        ("def g(a: int | None): ...", "int | None", "tuple[int, int]"),
        ("from __future__ import annotations", "int | None", "tuple[int, int]"),
    ],
)
def test_fixes_need_no_newer_python_than_the_file(lint, head, optional, pair):
    head = f"{head}\nimport torch" if "future" in head else f"import torch\n{head}"
    source = f"{head}\n@torch.jit.script\ndef f(n: int = None) -> int: return 1, 2\n"
    path = lint.project.write("net.py", source)
    lint.run("check", "--fix")
    fixed = path.read_text()
    assert f"def f(n: {optional} = None) -> {pair}:" in fixed
    imports = " ".join(line for line in fixed.splitlines() if line.startswith("from typing"))
    assert all((name in imports) == (name in optional + pair) for name in ("Optional", "Tuple"))


def test_diff_exits_by_its_edits_and_not_by_what_remains(lint):
    lint.module("@torch.jit.script\ndef f(x): return x.no_such_method()")
    assert lint.run("check")[0] == 1
    assert lint.run("check", "--diff")[:2] == (0, "")
    lint.project.write("broken.py", "def (")
    assert lint.run("check", "--diff")[0] == 2


@pytest.mark.parametrize(
    ("head", "meant"),
    [
        ("import torch as th, typing as t", "t.Optional[th.Tensor]"),
        ("import torch as th\nfrom torch.jit.annotations import Optional", "Optional[th.Tensor]"),
        ("import torch as th\ndef g(a: 'int | None'): pass", "Optional[th.Tensor]"),
        ("import torch as th\ndef g(a: int | None): pass", "th.Tensor | None"),
    ],
)
def test_fixes_use_the_files_own_names(lint, head, meant):
    body = "def f(x):\n  y = None\n  if x.dim():\n    y = x\n  return y\n"
    path = lint.project.write("net.py", f"{head}\n@th.jit.script\n{body}")
    assert lint.run("check", "--fix")[0] == 0
    assert f"y: {meant} = None" in path.read_text()
