"""`nncheck.aliases` and `nncheck effects`."""

import json
import re
import runpy
from pathlib import Path

import pytest
import torch

import nncheck

SOURCE = """
    import torch
    from torch import Tensor, nn

    def bump(x, y):
        x.add_(1)
        return x + y

    def call_sites():
        a, b, c, d = torch.rand(2), torch.rand(2), torch.rand(2), torch.rand(2)
        bump(a, b)
        bump(d, c)

    def on_arguments(a: Tensor, b: Tensor):
        return bump(a, b)

    def escapes(x: Tensor):
        y, z = x + 1, x + 2
        pieces = y.split(1)
        fresh = [z]
        return fresh

    def rebinds(x: Tensor):
        y = x.view(-1)
        y = y + 1
        y += 1

    def rotate(a: Tensor, b: Tensor, c: Tensor, untouched: Tensor, n: int):
        if n == 0:
            return a.zero_()
        return again(b, c, a, untouched, n - 1)

    def again(a, b, c, untouched, n):
        return rotate(a, b, c, untouched, n)

    def hands_over(x: Tensor, other: Tensor, callback):
        kept = x + 1
        return callback(x)

    class Net(nn.Module):
        def __init__(self, inplace: bool = False) -> None:
            super().__init__()
            self.norm = nn.BatchNorm1d(2)
            self.act = nn.ReLU(inplace)
            self.register_buffer("table", torch.ones(2))

        def forward(self, x: Tensor, extras: list[Tensor]) -> tuple[Tensor, Tensor]:
            extras[0] *= 2
            return self.norm(self.act(x)), self.table[:1]

    class Inherits(Net):
        pass
"""


@pytest.fixture(scope="module")
def path(shared_project):
    return shared_project.write("model.py", SOURCE)


def test_call_sites_are_kept_apart(path):
    found = nncheck.aliases(path, "call_sites")
    assert [name for name in "abcd" if found.has_writers(name)] == ["a", "d"]


def test_arguments_may_be_one_tensor_unless_trusted(path):
    found = nncheck.aliases(path, "on_arguments")
    assert found.may_alias("a", "b") and found.has_writers("b")
    assert found.effects == nncheck.Effects(("a",), (), (), ())
    found = nncheck.aliases(path, "on_arguments", distinct_arguments=True)
    assert found.has_writers("a") and not found.has_writers("b") and not found.may_alias("a", "b")


def test_the_input_of_split_escapes_and_a_fresh_list_does_not(path):
    found = nncheck.aliases(path, "escapes")
    assert found.may_contain_alias("y", "pieces") and found.may_alias("y", "x")
    assert found.may_contain_alias("fresh", "z") and not found.may_alias("fresh", "z")
    assert not found.may_contain_alias("return", "x")


def test_a_line_picks_one_value_of_a_variable(path):
    found = nncheck.aliases(path, "rebinds")
    assert found.may_alias("y", "x") and found.may_alias("y:23", "x")
    assert not found.may_alias("y:24", "x")
    assert found.has_writers("y:24") and not found.has_writers("y:23")


def test_mutual_recursion(path):
    effects = nncheck.aliases(path, "rotate").effects
    assert effects.writes == effects.returns == ("a", "b", "c")
    assert effects.may_write == ()


def test_unknown_code_may_do_anything_to_what_it_is_given(path):
    found = nncheck.aliases(path, "hands_over")
    assert found.has_writers("x") and not found.has_writers("kept")
    assert "x" in found.effects.may_write and "other" not in found.effects.may_write
    assert found.effects.writes == found.effects.returns == ()


def test_a_method_with_submodules(path):
    found = nncheck.aliases(path, "Inherits.forward", distinct_arguments=True)
    assert found.may_contain_alias("return", "self.table") and not found.has_writers("self.table")
    assert found.has_writers("self.norm.running_mean") and found.has_writers("x")


def test_wrong_names_say_what_there_is(path):
    with pytest.raises(ValueError, match="no function 'nope'; it has: bump, call_sites"):
        nncheck.aliases(path, "nope")
    with pytest.raises(ValueError, match=r"cannot analyse .*missing\.py"):
        nncheck.aliases(path.with_name("missing.py"), "f")
    with pytest.raises(KeyError, match="no value 'w'; it has x, y"):
        nncheck.aliases(path, "rebinds").has_writers("w")


def test_effects_as_json_goes_on_after_a_broken_file(shared_project, path):
    shared_project.write("broken.py", "def f(:\n")
    done = shared_project.nncheck("effects", "--format", "json", ".")
    listing = json.loads(done.stdout)
    assert done.returncode == 2 and "cannot analyse broken.py" in listing["errors"][0]
    statistics = [f"self.norm.{n}" for n in ("num_batches_tracked", "running_mean", "running_var")]
    assert listing["functions"][-1] == {
        "path": "model.py",
        "line": 46,
        "symbol": "Net.forward",
        "writes": ["extras[0]", *statistics, "x"],
        "may_write": [],
        "returns": ["self.table"],
        "may_return": [],
        "not_followed": [],
    }


LIBRARY = """
    import os
    from torch import nn

    class Box:
        def __init__(self, content):
            self.content = content

    def boxed(x, name, settings):
        path = os.path.join(name.lower(), "x")
        sizes = [size for size in settings.values() if path.startswith("a")]
        return Box(x).content

    class Block(nn.Module):
        def __init__(self, norm=None, extra=None):
            super().__init__()
            if norm is None:
                norm = nn.LayerNorm
            self.norm = norm(2)
            self.extra = extra

        def forward(self, x):
            return self.norm(x)

        def extended(self, x):
            return self.extra(x * 2)

    class Stack(nn.Sequential):
        def __init__(self, first):
            super().__init__()
            self.add_module("first", first)

    class Outer(nn.Module):
        def __init__(self, layer):
            super().__init__()
            self.block = Block(extra=layer)
            self.stack = Stack(layer)

        def forward(self, x, y):
            return self.block.extended(x), self.stack(y)
"""


def test_only_code_that_could_write_counts_as_unknown_and_it_is_named(project):
    path = project.write("library.py", LIBRARY)
    assert nncheck.aliases(path, "boxed").effects == nncheck.Effects((), (), ("x",), ())
    assert nncheck.aliases(path, "Block.forward").effects.not_followed == ("self.norm",)
    effects = nncheck.aliases(path, "Outer.forward").effects
    assert effects.not_followed == ("self.block.extra", "self.stack.first")
    assert effects.may_write == ("self.block.extra", "self.stack.first", "y")


REPLACEABLE = """
    import functools
    import torch
    from torch import nn

    def doubling(function):
        @functools.wraps(function)
        def wrapper(x):
            return function(x.mul_(2))
        return wrapper

    def rebinding(function):
        function = doubling(function)
        return function

    def registered(function):
        return function

    def tagged(tag):
        def decorate(function):
            function.tag = tag
            return function
        return decorate

    @doubling
    def wrapped(x): return x + 1
    @rebinding
    def rebound(x): return x + 1
    def caller(x): return wrapped(x) + 1
    @functools.singledispatch
    def dispatched(x): return x + 1
    dispatched.register(torch.Tensor, torch.neg_)
    @registered
    @tagged("a")
    @torch.no_grad()
    def marked(x): return x + 1

    class Net(nn.Module):
        def __init__(self, act=nn.GELU, norm=None, finish=torch.relu):
            super().__init__()
            self.act, self.finish, self.fixed = act(), finish, nn.GELU()
            norm = norm or nn.BatchNorm1d
            self.norm = norm(2)

        def activate(self, x): return self.act(x)
        def normalise(self, x): return self.norm(x)
        def end(self, x): return self.finish(x)
        def always(self, x): return self.fixed(x)

    net = Net(lambda: nn.SiLU(True), lambda size: nn.SiLU(True), torch.neg_)
"""


def test_decorators_and_replaceable_layers_may_write(project):
    path = project.write("model.py", REPLACEABLE)
    program = runpy.run_path(path)
    calls = {n: program[n] for n in ("wrapped", "rebound", "caller", "dispatched", "marked")}
    methods = ("activate", "normalise", "end", "always")
    calls |= {f"Net.{name}": getattr(program["net"], name) for name in methods}
    for name, call in calls.items():
        call(x := torch.ones(2, 2))
        found = nncheck.aliases(path, name, distinct_arguments=True)
        assert found.has_writers("x") == ("x" in found.effects.may_write) == (x._version > 0), name
    assert nncheck.aliases(path, "caller").effects.not_followed == ("@doubling",)
    assert "self.norm.running_mean" in nncheck.aliases(path, "Net.normalise").effects.writes


def test_a_loop_that_asks_for_an_attribute_by_name_settles(project):
    source = """
        class Settings:
            def __init__(self):
                pass

        def f(rows):
            for row in rows:
                scale = getattr(Settings(), "scale", 2)
                row.mul_(scale)
    """
    assert "rows" in nncheck.aliases(project.write("loop.py", source), "f").effects.writes


def test_a_callee_that_may_be_a_list_which_holds_itself(project):
    source = "def f(x):\n    steps = []\n    steps.append(steps)\n    return steps(x)\n"
    assert nncheck.aliases(project.write("odd.py", source), "f").effects.not_followed == ("steps",)


def test_calls_that_double_at_each_level_cost_one_summary_each(project):
    levels = (f"def f{n}(x):\n    return f{n + 1}(f{n + 1}(x))\n" for n in range(30))
    path = project.write("deep.py", "".join(levels) + "def f30(x):\n    return x.neg_()\n")
    assert nncheck.aliases(path, "f0").effects.writes == ("x",)


def test_a_library_that_does_not_import_torch_may_still_write(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write(".venv/lib/python3.11/site-packages/algebra.py", "def bump(x): x.add_(1)")
    source = "import algebra, torch\ndef f(x: torch.Tensor, y): algebra.bump(x), algebra.bump(y)"
    effects = nncheck.aliases(project.write("use.py", source), "f").effects
    assert effects.writes == ("x", "y")


def test_the_manual(project, monkeypatch):
    text = (Path(__file__).parents[2] / "docs/aliases.md").read_text()
    model, program = re.findall(r"```python\n(.*?)```", text, re.S)
    project.write("model.py", model)
    for command, shown in re.findall(r"```console\n\$ nncheck (.*?)\n(.*?)```", text, re.S):
        assert project.nncheck(*command.split()).stdout.startswith(shown)
    monkeypatch.chdir(project.root)
    exec(program, {})
