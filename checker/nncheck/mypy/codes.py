"""The plugin's error codes, for `# type: ignore[...]` and `disable_error_code`."""

from mypy.errorcodes import ATTR_DEFINED, ErrorCode

_CATEGORY = "nncheck"

ATTRIBUTE = ErrorCode(
    "nn-attribute", "Check that a module has the attribute", _CATEGORY, sub_code_of=ATTR_DEFINED
)
HOOK = ErrorCode("nn-hook", "Check hooks against with_kwargs and forward", _CATEGORY)
NO_FORWARD = ErrorCode("nn-no-forward", "Check that a container is not called", _CATEGORY)
SEQUENTIAL = ErrorCode(
    "nn-sequential", "Check that each layer of a Sequential accepts its input", _CATEGORY
)
