"""What a module can be turned into. A further target is one more class here."""

from nncheck.runtime.replay.targets.base import Target, eager_state
from nncheck.runtime.replay.targets.compile import Compile
from nncheck.runtime.replay.targets.export import Export
from nncheck.runtime.replay.targets.script import Script

TARGETS: dict[str, Target] = {target.name: target for target in (Script(), Export(), Compile())}

__all__ = ["TARGETS", "Target", "eager_state"]
