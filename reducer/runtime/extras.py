"""The optional parts of the installation."""

import shlex

from reducer.errors import ReducerError

# As in pyproject.toml. The command names the libraries, so it works however reducer itself was installed.
_HUB = "huggingface_hub>=2.10"
EXTRAS = {"hf": [_HUB], "ray": ["ray>=2.61,<2.62"], "tokens": ["tokenizers>=1", _HUB]}


def missing_extra(feature: str, extra: str) -> ReducerError:
    return ReducerError(
        f"{feature} needs the {extra} extra.", f"Install it with: pip install {shlex.join(EXTRAS[extra])}"
    )
