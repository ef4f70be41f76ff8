"""The fixes keep eager results, and the code then converts. So do the pages' examples."""

import re

import pytest
import torch

from nncheck.findings import known_codes, page
from tests.tracing_tests.oracle import Snippet, outcome, run, source

SAFE = {
    "return x.reshape(len(x), -1)": "return x.reshape(x.shape[0], -1)",
    "return torch.zeros((len(index) + 1, 2))": "return torch.zeros((index.shape[0] + 1, 2))",
}
UNSAFE = {
    "return x / len(x * 2)": "return x / (x * 2).shape[0]",
    "return x * int(x.shape[0] / 2)": "return x * torch.sym_int(x.shape[0] / 2)",
    "return x * int(x.shape[0] // 2)": "return x * (x.shape[0] // 2)",
    "return x * math.sqrt(x.shape[0] + 5)": "return x * ((x.shape[0] + 5) ** 0.5)",
    "return x * int(index.max())": "return x * index.max().item()",
    "return x * int(x.sum())": "return x * x.sum().long().item()",
    "return x * float(index.max().item())": "return x * torch.sym_float(index.max().item())",
    "assert x.sum() > 0, 'empty'": "torch._assert_async(x.sum() > 0, 'empty')",
    "assert not x.isnan().any()": "torch._assert_async(~x.isnan().any())",
    "return x * x.data": "return x * x.detach()",
    "n = index.max().item()\nassert n > 0, f'{x.shape}'": (
        "n = index.max().item()\ntorch._check(n > 0, lambda: f'{x.shape}')"
    ),
    "print(x)  # for now": "if not torch.compiler.is_compiling():\n    print(x)  # for now",
}
UNFIXED = (
    "print(x); x = x * 2",
    "x = x * 2; print(x)",
    "x = x * len(\n    x  # rows\n)",
    "rows = [x, x]\nprint(rows.pop().shape)",
    "print(y := x * 2)",
    "for row in range(len(x)):\n    x = x + row",
    "x = x * math.exp(float(x.sum()))",
    "n = index.max().item()\nassert n",
    "n = index.max().item()\nassert 0 < n < 9",
    "assert x.sum() > 0, x.shape",
)
BODIES = [*SAFE, *UNSAFE, *UNFIXED]


def _forward(text):
    return text.partition("LongTensor):\n")[2]


@pytest.mark.parametrize("flags", [(), ("--unsafe-fixes",)])
def test_what_each_flag_rewrites(project, flags):
    paths = [project.write(f"m{n}.py", source(body)) for n, body in enumerate(BODIES)]
    project.nncheck("check", "--export", "--compile", "--fix", *flags)
    fixed = SAFE | UNSAFE if flags else SAFE
    expected = [_forward(source(fixed.get(body, body))) for body in BODIES]
    assert [_forward(path.read_text()) for path in paths] == expected


@pytest.mark.parametrize(("before", "after"), (SAFE | UNSAFE).items())
def test_a_fix_keeps_the_result_and_mends_the_fault(before, after):
    target = "compile" if "print" in before else "export"
    assert torch.equal(run(before), run(after))
    assert outcome(Snippet(before, is_dynamic=True), target) != "fine"
    assert outcome(Snippet(after, is_dynamic=True), target) == "fine"


def test_a_length_that_may_be_of_a_list_or_go_to_python_has_no_safe_fix(project):
    path = project.write(
        "net.py",
        """
        import torch

        def blank(items):
            return torch.zeros(len(items))

        class Net(torch.nn.Module):
            def forward(self, x: torch.Tensor):
                return blank(x), divmod(len(x), 2)
        """,
    )
    before = path.read_text()
    report = project.report("check", "--export", "--fix")
    assert (len(report["findings"]), path.read_text()) == (2, before)


def test_examples_of_the_pages(project):
    codes = [
        code for code in known_codes() if re.search("Found by: `check --(exp|comp)", page(code))
    ]
    for code in codes:
        for kind, text in re.findall(r"## (Bad|Good)\n\n```python\n(.*?)```", page(code), re.S):
            project.write(f"{kind}-{code}.py", text)
    findings = project.report("check", "--export", "--compile")["findings"]
    found = {(each["path"], each["code"]) for each in findings}
    own = {(path, code) for path, code in found if code.partition("-")[0] in path.split("-")[1]}
    assert own == {(f"Bad-{code}.py", code) for code in codes}
    assert len(codes) == 7
