"""What an observed process is to do, in a form that can be handed to another process."""

import json
from dataclasses import asdict, dataclass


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
    records_sizes: bool = False
    """Whether to record the sizes of the tensors in those calls too."""
    must_check: bool = True
    """Whether a check that finds nothing to work on, such as a target, leaves no full verdict."""
    thorough: bool = False
    """Whether to replay every configuration and layer, also those that repeat others."""
    cores: int = 1
    """How many replays may run at once."""
    stands_by: bool = False
    """Whether to leave the recordings with a fork for `annotate`, in place of replaying them."""
    scripted: tuple[str, ...] = ()
    """The keys of classes to record for TorchScript, since the project's source scripts them."""
    backend: str = "aot_eager"
    """For `torch.compile`, where the program names none."""
    unwanted: tuple[str, ...] = ()
    """The codes that will not be reported, and so need not be looked for."""
    launcher: int = 0
    """The id of the command's process, if it has one child and notices when that is killed."""

    def as_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        fields = json.loads(text)
        lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**fields | lists)
