"""What an observed process is to do, in a form that can be handed to another process."""

import json
from dataclasses import asdict, dataclass, field

TARGET_TITLES = {"script": "TorchScript", "export": "torch.export"}
"""Each replay target, as in "does not compile under ..."."""


@dataclass(frozen=True, slots=True)
class Plan:
    journal: str
    """The folder that it reports through."""
    folder: str
    packages: tuple[str, ...]
    targets: tuple[str, ...]
    seconds: int
    megabytes: int
    follows_scripting: bool = True
    """Whether to replay the modules that the program scripts itself."""
    records_calls: bool = False
    """Whether to record what a baseline and `annotate` need, which costs time on every call."""
    must_check: bool = True
    """Whether a check that finds nothing to work on, such as a target, leaves no full verdict."""
    cores: int = 1
    """How many replays may run at once."""
    drafts: dict[str, str] = field(default_factory=dict)
    """For each file to be run with other contents, the file that has them."""

    def as_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        fields = json.loads(text)
        return cls(**fields | {name: tuple(fields[name]) for name in ("packages", "targets")})
