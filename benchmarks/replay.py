"""How replay scales: with the number of classes that share a name, and with a module's size.

python benchmarks/replay.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

NAMESAKE = """
class Block(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + {number}

Block()(torch.ones(2))
"""
GIGABYTE = """
class Wide(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(16)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x)

model = Wide()
model(torch.ones(1, 4096))
"""
CHECKED = ("-m", "nncheck", "run", "--script")


def cost(source: str, *arguments: str) -> tuple[float, float]:
    """CPU seconds of all processes, and gigabytes of the largest."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(f"import torch\n{source}")
        command = [sys.executable, *arguments, "main.py"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << 20)


def main() -> None:
    def namesakes(count: int) -> float:
        return cost("".join(NAMESAKE.format(number=n) for n in range(count)), *CHECKED)[0]

    one, forty, many = map(namesakes, (1, 41, 401))
    each, each_of_many = (forty - one) / 40, (many - one) / 400
    print(f"a namesake among 40: {each:.3f} s; among 400: {each_of_many / each:.2f}x that")
    (_, plain), (_, checked) = cost(GIGABYTE), cost(GIGABYTE, *CHECKED)
    print(
        f"1 GB of weights: {plain:.2f} GB alone, {checked:.2f} GB checked, {checked / plain:.2f}x"
    )


if __name__ == "__main__":
    main()
