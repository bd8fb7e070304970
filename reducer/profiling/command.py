"""The command that a profile ends with."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from reducer.errors import flag
from reducer.options import DEFAULT_BUDGET, ReadOptions
from reducer.profiling.advice import Advice
from reducer.profiling.options import ProfileOptions
from reducer.storage.names import is_url, shown


class Command(NamedTuple):
    verb: str
    inputs: Sequence[str]
    output: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, verb: str, inputs: Sequence[Any], suffix: str, options: Mapping[str, Any]) -> Command:
        names = [shown(os.fspath(item)) if isinstance(item, str | os.PathLike) else "INPUT" for item in inputs]
        names = [f"./{name}" if name.startswith("-") and name != "-" else name for name in names]
        stem = os.path.basename(names[0].rstrip("/")).split(".")[0] if len(names) == 1 and not is_url(names[0]) else ""
        return cls(verb, names, (f"{stem}.sample" if re.fullmatch(r"\w[\w-]*", stem) else "sample") + suffix, options)

    def __str__(self) -> str:
        words = ["reducer", self.verb, *self.inputs, self.output]
        for name, value in self.options.items():
            words += [flag(name)] if value is True else [flag(name), str(value)]
        return " ".join(map(_quoted, words))


def budget_option(given: ProfileOptions) -> dict[str, Any]:
    return {"budget": given.given.get("budget", DEFAULT_BUDGET)}


def stream_options(advice: Advice, columns: Collection[str], given: ProfileOptions) -> dict[str, Any]:
    options = budget_option(given) | {"key": advice.key, "window": advice.window, "time": advice.time}
    if advice.strata:
        options["stratify"] = advice.strata.name.replace(",", "\\,")
    if advice.floor:
        names = ("weight", *(f"weight_{n}" for n in range(2, len(columns) + 3)))
        weight = next(name for name in names if name not in columns)
        options |= {"min_per_stratum": advice.floor, "weight_column": weight}
    options |= {name: given.given.get(name) for name in ReadOptions.declared()}
    return {name: value for name, value in options.items() if value is not None}


def _quoted(word: str) -> str:
    """For sh, or for bash and zsh if the word holds a character that must not reach a terminal as it is."""
    if word.isprintable():
        return shlex.quote(word)
    plain = (
        c if c.isprintable() and c not in "\\'" else "".join(f"\\x{byte:02x}" for byte in os.fsencode(c)) for c in word
    )
    return f"$'{''.join(plain)}'"
