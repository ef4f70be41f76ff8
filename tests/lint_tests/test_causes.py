"""One cause is one finding, with notes for its other places."""

import json

SHARED = """
    def scaled(x, gain):
        return x * gain
    class First(nn.Module):
        def forward(self, x):
            x = scaled(x, 2.0)  # error: script-parameter
            return scaled(x, 3.0)
    class Second(nn.Module):
        def forward(self, x):
            return scaled(x, 4.0)
"""


def places(finding):
    return {finding["line"], *(note["line"] for note in finding["notes"])}


def test_the_places_of_one_cause_are_notes(lint):
    path = lint.module(SHARED)
    lint.assert_marks("--script")
    (finding,) = lint.report("--script")["findings"]
    lines = enumerate(path.read_text().splitlines(), 1)
    assert places(finding) == {number for number, line in lines if "scaled(" in line}


def test_each_kind_of_cause(lint):
    lint.module("""
        import numpy as np
        class Parameters(nn.Module):
            def forward(self, x, batch, mode):
                x = batch["a"]  # error: script-index
                for key, value in batch.items():
                    x = x + batch["b"]
                if "fast" == mode:  # error: script-parameter
                    return x
                return x + mode.count("a")
        class Default(nn.Module):
            def forward(self, x, edge=0.5):  # error: script-parameter
                return x + edge[0] + edge[1]
        class Flagged(nn.Module):
            def __init__(self, low_rank: bool = False):
                super().__init__()
                self.low_rank = low_rank
                if low_rank:
                    self.left = nn.Linear(4, 1)
                    self.register_buffer("right", torch.ones(1, 4))
            def forward(self, x):
                if self.low_rank:
                    x = self.left(x)  # warning: script-constant
                    x = x @ self.right
                return x
        class Stacks(nn.Module):
            def __init__(self):
                super().__init__()
                self.ups = nn.ModuleList([nn.ReLU(), nn.Tanh()])
                self.downs = nn.ModuleList([nn.ReLU(), nn.Tanh()])
            def forward(self, x):
                for i in range(2):
                    x = self.ups[i](x)  # error: script-index
                    x = self.downs[1 - i](x)
                return x
        class Branches(nn.Module):
            def forward(self, x, wide: bool):
                if wide:
                    low, high = x, x
                x = x + low  # error: script-undefined
                return x + high
        class Repeats(nn.Module):
            def forward(self, x, *rest, **options):  # error: script-variadic
                x = x * np.log(2)  # error: script-python-call
                x = x * np.log(3)
                return F.relu(x, **options)
    """)
    lint.assert_marks("--script")


def test_distinct_causes_stay_apart(lint):
    lint.module("""
        import numpy as np
        class Net(nn.Module):
            def __init__(self, left: bool = False, right: bool = False):
                super().__init__()
                if left:
                    self.left = nn.ReLU()
                if right:
                    self.right = nn.ReLU()
            def forward(self, x, rows, columns):
                n = x.ndimension()  # error: script-attribute
                y = x.new_tensor(1)  # error: script-attribute
                y = x[..., x]  # error: script-index
                y = rows["a"]  # error: script-index
                y = columns["a"]  # error: script-index
                y = self.left(x)  # warning: script-attribute
                y = self.right(x)  # warning: script-attribute
                y = x * np.exp(2)  # error: script-python-call
                return x * np.log(2)  # error: script-python-call
        class Other(nn.Module):
            def forward(self, x):
                return x * np.log(2)  # error: script-python-call
    """)
    lint.assert_marks("--script")


def test_each_file_shows_its_own_places(lint):
    lint.module("def scaled(x, gain):\n    return x * gain\n", "helper.py")
    for name in ("one.py", "two.py"):
        source = """
            from helper import scaled
            class Net(nn.Module):
                def forward(self, x):
                    return scaled(x, 2.0)  # error: script-parameter
        """
        lint.module(source, name)
    lint.assert_marks("--script")


def test_comments_silence_a_finding_or_one_of_its_places(lint):
    def report(text):
        lint.module(SHARED.replace(text, f"{text}  # nncheck: ignore"))
        return [(f["symbol"], len(places(f))) for f in lint.report("--script")["findings"]]

    assert report("scaled(x, 2.0)") == []
    assert report("scaled(x, 4.0)") == [("First.forward", 3)]
    assert report("class First(nn.Module):") == [("Second.forward", 2)]


def test_a_baseline_with_an_entry_for_each_place_still_holds(lint):
    lint.module(SHARED)
    flags = "check", "--script", "--baseline", "known.json"
    assert lint.run(*flags, "--update-baseline")[0] == 0
    path = lint.project.root / "known.json"
    stored = json.loads(path.read_text())
    (entry,) = stored["findings"]
    stored["findings"].append(entry | {"symbol": "Second.forward"})
    path.write_text(json.dumps(stored))
    assert lint.run(*flags)[0] == 0


def test_every_place_is_fixed(lint):
    body = "".join(f"        x = F.pad(x, [{n}, 1], value=0)\n" for n in range(25))
    path = lint.module(f"class Net(nn.Module):\n    def forward(self, x):\n{body}\n")
    assert len(lint.found("--script")) == 1
    assert lint.run("check", "--script", "--fix", "--unsafe-fixes")[0] == 0
    assert path.read_text().count("value=0.0") == 25
