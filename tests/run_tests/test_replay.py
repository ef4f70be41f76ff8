"""`--script` and `--export` hold converted modules to eager ones."""

import inspect
import re

import pytest
import torch

from tests.run_tests import marks


@pytest.fixture(scope="module")
def scripted(shared_project):
    marks.install(shared_project, "scripted.py")
    return shared_project.report("run", "--script", "scripted.py")


def test_script_reports_the_marked_lines_and_no_others(scripted):
    assert marks.found(scripted) == marks.expected(marks.PROGRAMS / "scripted.py")


def test_a_false_annotation_that_stops_compilation_is_one_finding(scripted):
    message = marks.about(scripted, "PassesNone.forward")["message"]
    assert message.endswith(
        "`mask` of `Masked.forward` is annotated `Tensor`, but it received `None`"
    )


@pytest.mark.parametrize(
    ("symbol", "ending"),
    [
        ("OrIsBool.forward", "`result` has other values in 6 of 6 elements, by up to 50%"),
        ("LosesWeightGradient.forward", "`self.table.grad` is None, and a tensor in eager"),
    ],
)
def test_a_mismatch_has_a_size(scripted, symbol, ending):
    assert ending in marks.about(scripted, symbol)["message"]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("NoneForATensor", "default is None"),
        ("CallsNumpyFunction", "NumPy"),
        ("CallsNumpyBuiltin", "NumPy"),
        ("CallsSuper", "`super()`"),
        ("NumpyAnnotation", "Use a type"),
    ],
)
def test_an_obscure_error_of_torch_s_gets_its_remedy(scripted, name, remedy):
    assert remedy in marks.about(scripted, f"{name}.forward")["hint"]


def test_a_fault_in_a_library_is_shown_there_too(scripted):
    assert marks.about(scripted, "CallsLibrary.forward")["notes"][0]["path"].endswith("textwrap.py")


def test_names_what_it_could_not_replay(scripted):
    reasons = marks.unchecked(scripted)
    assert "cannot be copied" in reasons.pop("replay of `Locked`")
    assert "two eager runs" in reasons.pop("`Unrepeatable` under TorchScript")
    assert reasons == {"`NeverCalled` under TorchScript": "no call of it was replayed"}


def test_export_reports_the_marked_lines_and_no_others(project):
    path = marks.install(project, "exported.py")
    report = project.report("run", "--export", path.name)
    assert marks.found(report) == marks.expected(path)
    assert "the gradients of `ReplacesBuffer` under torch.export" in marks.unchecked(report)
    assert "`aten.uniform_.default` (KeyError" in marks.about(report, "Uniform.forward")["message"]
    assert "draws random numbers from Python" in marks.about(report, "Draws.forward")["hint"]
    assert "cannot move or cast a layer" in marks.about(report, "Casts.forward")["hint"]


def test_a_crash_is_a_finding_and_the_rest_go_on(project):
    path = marks.install(project, "crashing.py")
    report = project.report("run", "--script", "--replay-megabytes", "1", path.name)
    assert marks.found(report) == marks.expected(path)
    assert "SIGABRT" in marks.about(report, "Aborts")["message"]
    assert "larger than 1 MB" in marks.unchecked(report)["replay of `Large`"]


def test_without_the_flag_only_what_the_program_scripts_is_held(project):
    project.write(
        "model.py",
        """
        import torch
        from torch import nn

        class Shipped(nn.Module):
            def forward(self, x):
                return x / (x.size(0) or 1)

        class EagerOnly(nn.Module):
            def forward(self, *parts):
                return parts

        torch.jit.script(nn.Sequential(Shipped()))(torch.ones(3))
        EagerOnly()(1)
        try:
            torch.jit.script(EagerOnly())
        except Exception:
            pass
        """,
    )
    assert marks.found(project.report("run", "model.py")) == [(6, "script-mismatch")]


def test_torch_s_own_max_pool_with_a_false_result(project):
    source = inspect.getsource(torch.nn.modules.pooling).replace("from .", "from torch.nn.modules.")
    project.write(
        "use.py",
        """
        import torch, pooling

        for flag in (False, True):
            pooling.MaxPool2d(2, return_indices=flag)(torch.ones(1, 1, 4, 4))
        """,
    )
    project.write("pooling.py", source)
    assert project.report("run", "--script", "use.py")["exit"] == 0

    signature = r"(class MaxPool2d.*?def forward\(self, input: Tensor\)):"
    project.write("pooling.py", re.sub(signature, r"\1 -> Tensor:", source, count=1, flags=re.S))
    for flags, code in (((), "annotation-return"), (("--script",), "script-compile")):
        (finding,) = project.report("run", *flags, "use.py")["findings"]
        assert (finding["code"], finding["symbol"]) == (code, "MaxPool2d.forward")
        assert (
            "is annotated `Tensor`, but it returned `tuple[Tensor, Tensor]`" in finding["message"]
        )


SIZES = """
import pathlib, torch

class Child(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, x):
        return x * self.size if torch.jit.is_scripting() else x

class Parent(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.child = Child(size)

    def __prepare_scriptable__(self):
        assert self.child.size == 1, "compiled again in another size"
        pathlib.Path("compiled").write_text("")
        return self

    def forward(self, x):
        return self.child(x), {1}

for size in (1, 2, 3):
    Parent(size)(torch.ones(1))
"""
CALLS = """
import torch

class Split(torch.nn.Module):
    def forward(self, x: torch.Tensor):
        return x[:1], x[1:]

class Join(Split):
    def __init__(self):
        super().__init__()
        self.register_buffer("scratch", torch.zeros(1))

    def forward(self, x: torch.Tensor, y: torch.Tensor):
        self.scratch.resize_(x.shape).zero_()
        return torch.cat([x, y])

    def inverse(self, x):
        return super().forward(x)

class Refuses(torch.nn.Module):
    def forward(self, x, context=None):
        if context is not None:
            raise NotImplementedError()
        return x

Join().inverse(torch.ones(3)), Join()(torch.ones(2), torch.ones(2))
Refuses()(torch.ones(1))
"""


def sharing_a_fault():
    def module(name, helper, comment=""):
        return (
            f"class {name}(torch.nn.Module):{comment}\n"
            f"    def forward(self, x):\n        return {helper}(x)\n"
            f"{name}()(torch.ones(1))\n"
        )

    ignored = "  # nncheck: ignore[script]"
    helpers = "import torch\ndef shared(x): return {1}\ndef meant(x): return {2}\n"
    classes = [module("A", "shared", ignored), module("Z", "meant", ignored)]
    classes += [module(name, "shared") for name in "BCDEFGHI"]
    return helpers + "".join(classes)


@pytest.fixture(scope="module")
def replayed(shared_project):
    """Three programs in one run. The result gives the report on one of them."""
    for name, source in (("shared", sharing_a_fault()), ("sizes", SIZES), ("calls", CALLS)):
        shared_project.write(f"{name}.py", source)
    shared_project.write("main.py", "import shared, sizes, calls")
    report = shared_project.report("run", "--script", "main.py")
    return lambda path: {
        kind: [each for each in report[kind] if each["path"] == path]
        for kind in ("findings", "unchecked")
    }


def test_a_shared_fault_names_its_classes_and_goes_once_all_are_silenced(replayed):
    (finding,) = replayed("shared.py")["findings"]
    assert (finding["line"], finding["message"][:3]) == (2, "`B`")
    further = [note["message"].partition("affects ")[2] for note in finding["notes"][1:]]
    assert further == ["`C`", "`D`", "`E`", "`F`", "`G`, and 2 more"]


def test_sizes_share_a_compile_error_but_not_a_verdict(shared_project, replayed):
    report = replayed("sizes.py")
    assert marks.found(report) == [(9, "script-mismatch"), (22, "script-compile")]
    assert not (shared_project.root / "compiled").exists()


def test_replays_only_real_calls_and_on_copies_that_can_grow(replayed):
    report = replayed("calls.py")
    # What `torch.jit.load` gives cannot grow.
    assert marks.found(report) == [(12, "script-save"), (22, "script-call")]
    assert report["findings"][1]["message"].endswith("it raises `NotImplementedError`")
    assert report["unchecked"] == []


def test_names_the_configuration_and_the_gradient_that_is_lost(project):
    project.write(
        "model.py",
        """
        import torch

        class Pass(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x, extra: x * 2)
            backward = staticmethod(lambda ctx, grad: (grad * 2, grad.sum()))

        class Net(torch.nn.Module):
            def __init__(self, mode):
                super().__init__()
                self.mode, self.size, self.text = mode, 3, mode * 10

            def forward(self, x, extra):
                return Pass.apply(x, extra) if self.mode == "custom" else x + extra

        for mode in ("plain", "custom"):
            Net(mode)(torch.ones(3), torch.zeros(()))

        class Config:
            def __init__(self, checks):
                self.checks = checks

        class Configured(torch.nn.Module):
            def __init__(self, config):
                super().__init__()
                self.config = config

            def forward(self, x):
                return -x if self.config.checks and x.sum() > 0 else x

        for checks in (False, True):
            Configured(Config(checks))(torch.ones(3))
        """,
    )
    finding, of_config = project.report("run", "--export", "model.py")["findings"]
    assert (of_config["code"], of_config["symbol"]) == ("export-compile", "Configured.forward")
    assert finding["message"].endswith("`extra.grad` is None, and a tensor in eager")
    assert finding["notes"][-1]["message"].endswith("`Net`, with `mode='custom'`")


def test_a_target_that_cannot_be_loaded_costs_only_its_own_replays(project):
    project.write("profile.py", "")
    project.write(
        "model.py",
        """
        import torch

        class Net(torch.nn.Module):
            def forward(self, x):
                return x, {1}

        Net()(torch.ones(1))
        """,
    )
    report = project.report("run", "--script", "--export", "model.py")
    assert (report["exit"], marks.found(report)) == (2, [(5, "script-compile")])
    assert any("torch.export cannot" in e and "profile.py" in e for e in report["errors"])
