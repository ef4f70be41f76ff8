"""Seeded fuzzing of the lowering, the analyses and the fixer, on mutants of the rule pages."""

import ast
import os
import random
import re
from pathlib import Path

from nncheck.cli import main
from nncheck.findings import known_codes, page
from tests.tracing_tests.test_programs import PROGRAMS

MUTANTS = int(os.environ.get("FUZZED_PROGRAMS", "500"))
EXAMPLES = [
    s for code in known_codes() for s in re.findall(r"```python\n(.*?)```", page(code), re.S)
]
EXAMPLES += [source for _, source in PROGRAMS.values()]
CONVERTERS = "--script", "--export", "--compile"


def mutant(generator):
    """An example with some expressions, and a statement, replaced by those of another."""
    tree, donor = (ast.parse(generator.choice(EXAMPLES)) for _ in range(2))
    loads = [n for n in ast.walk(donor) if isinstance(getattr(n, "ctx", None), ast.Load)]
    grafts = loads + [n for n in ast.walk(donor) if isinstance(n, ast.Call | ast.Constant)]
    simple = [n for n in ast.walk(donor) if isinstance(n, ast.Assign | ast.AugAssign | ast.Expr)]

    class Graft(ast.NodeTransformer):
        def visit(self, node):
            is_value = isinstance(node, ast.Call | ast.Constant) or (
                isinstance(getattr(node, "ctx", None), ast.Load)
            )
            if is_value and generator.random() < 0.06:
                return generator.choice(grafts)
            if isinstance(node, ast.Return) and simple and generator.random() < 0.3:
                return [generator.choice(simple), node]
            return self.generic_visit(node)

    try:
        source = ast.unparse(Graft().visit(tree))
        compile(source, "", "exec")
    except (SyntaxError, ValueError):
        return mutant(generator)
    return source.replace("\n", generator.choice(["\n", "\r\n"]))


def test_mutants_get_a_verdict_and_fixes_that_settle(tmp_path, monkeypatch, capsys, recwarn):
    generator = random.Random(0)
    monkeypatch.chdir(tmp_path)
    for number in range(MUTANTS):
        Path(f"mutant_{number}.py").write_bytes(mutant(generator).encode())

    def fixed():
        code = main(["check", *CONVERTERS, "--fix", "--unsafe-fixes", "--format", "concise"])
        said = "".join(capsys.readouterr())
        assert code == 1, said[-3000:]
        return {path: path.read_bytes() for path in Path().glob("*.py")}

    original = {path: path.read_bytes() for path in Path().glob("*.py")}
    once = fixed()
    assert once != original
    for data in once.values():
        compile(data, "", "exec")
    assert fixed() == once


def test_a_plain_class_with_a_base_from_outside(project):
    project.write(
        "model.py",
        """
        import contextlib, torch

        class Scope(contextlib.ExitStack):
            def leave(self) -> None:
                self.close()

        class Net(torch.nn.Module):
            def forward(self, x):
                Scope().leave()
                return x
        """,
    )
    assert project.report("check", "--script")["errors"] == []
