"""Inputs and outputs named by URL."""

from collections.abc import Collection
from typing import BinaryIO

from reducer.errors import UsageError
from reducer.storage.inputs import Input
from reducer.storage.names import shown


def expand_url(url: str, own_outputs: Collection[str]) -> list[Input]:
    raise UsageError(f"{shown(url)}: URLs cannot be read yet. Download the file.")


def exists(url: str) -> bool:
    raise UsageError(f"{shown(url)}: URLs cannot be written yet. Write a file.")


def upload(file: BinaryIO, url: str) -> None:
    raise UsageError(f"{shown(url)}: URLs cannot be written yet. Write a file.")
