"""The oldest supported version of each package that nncheck works with."""

import re

FLOORS = {
    "torch": "2.7",
    "mypy": "2.0",
    "pytest": "7.4",
    "pluggy": "1.2",  # 1.1 brought `wrapper=True`, and was withdrawn
    "libcst": "1.8.4",  # the first that parses Python 3.14
    "numpy": "1.26",
    "pathspec": "0.12",
    "pygls": "2.0",
    "typing-extensions": "4.13",
}


def release(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with: `(2, 7, 0)` for "2.7.0a0+git1234"."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def refusal(name: str, version: str) -> str | None:
    """What to tell the user if this version of a package is too old, and else None."""
    floor = FLOORS[name]
    if () < release(version) < release(floor):
        return f"nncheck needs {name} {floor} or later, but {version} is installed"
    return None
