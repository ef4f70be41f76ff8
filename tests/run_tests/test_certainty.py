"""A replay's error is certain, and so are the line and the cause that it names."""

import pytest
import torch

from tests.run_tests import marks


def checked(project, name, flag):
    path = marks.install(project, name)
    report = project.report("run", flag, name)
    assert marks.found(report) == marks.expected(path)
    return report


def test_a_module_that_scripts_itself_is_converted_in_its_own_way(project):
    reasons = marks.unchecked(checked(project, "self_scripting.py", "--script"))
    assert "something other" in reasons.pop("`ShipsAPart` under TorchScript")
    assert "argument: 'path'" in reasons.pop("`NeedsAPath` under TorchScript")
    assert "the program scripts it" in reasons.pop("`PreparedByTheProgram` under TorchScript")
    assert not reasons


def test_without_the_flag_only_the_scripted_configuration_must_compile(project):
    source = """
        import torch

        class Net(torch.nn.Module):
            def forward(self, x: torch.Tensor):
                return x

        net = Net()
        torch.jit.script(net)(torch.ones(1))
        net.register_forward_hook(lambda *call: None)
        net(torch.ones(1))
        """
    project.write("model.py", source)
    report = project.report("run", "model.py")
    assert (report["exit"], report["findings"]) == (0, [])
    assert "other configurations" in marks.unchecked(report)["`Net` under TorchScript"]

    project.write("model.py", source + "torch.jit.script(net)")
    assert marks.found(project.report("run", "model.py")) == [(9, "script-compile")]


def test_a_hook_that_does_not_compile_is_named(project):
    findings = checked(project, "hooked.py", "--script")["findings"]
    told = [each["message"].split(" does not compile under TorchScript: ") for each in findings]
    assert [subject for subject, _ in told[:3]] == [
        "The forward pre-hook `faulty` of `Linear`",
        "The forward pre-hook `mistyped` of `Linear`",
        "The forward hook `calls_unknown` of `Linear`",
    ]
    assert told[3:] == [
        ["The forward hook of `Linear`", "it is a lambda"],
        ["The forward pre-hook of `Linear`", "it is a lambda"],
        ["The forward hook `scale` of `Linear`", "it is a `partial`"],
        ["The forward hook `Spy` of `Linear`", "it is a callable object"],
        ["The forward hook `note` of `Linear`", "it is a bound method"],
        ["The forward pre-hook `watch` of `Linear`", "it is a bound method"],
        ["The forward pre-hook `SpectralNorm` of `Linear`", "it is a callable object"],
        ["The forward hook of `Net`", "it is a lambda"],
    ]


@pytest.mark.skipif(torch.__version__ < (2, 8), reason="it cannot export a list that grows")
def test_export_names_the_cause_that_it_can_prove(project):
    report = checked(project, "frozen.py", "--export")
    hints = {each["symbol"].partition(".")[0]: each["hint"] for each in report["findings"]}
    assert "when it is called again" in marks.about(report, "CalledOnce.forward")["message"]
    assert "freezes `step`" in hints["CalledOnce"]
    assert "freezes `step`" in hints["OnlyInTheGradient"]
    assert "freezes `seen`" in hints["Inner"]
    assert [name for name, hint in hints.items() if "hook" in hint] == ["Hooks"]
    assert "freezes" not in hints["Detaches"]
