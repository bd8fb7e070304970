"""Prints docs/options.md from the commands' --help. Run it with `make docs`."""

import subprocess
import sys

COMMANDS = ("stream", "profile", "verify", "score", "run", "beir")


def reference() -> str:
    sections = ["# Options\n\nEach command's `--help`. `make docs` writes this page.\n"]
    for command in COMMANDS:
        call = [sys.executable, "-m", "reducer", command, "--help"]
        shown = subprocess.run(call, env={"COLUMNS": "120"}, capture_output=True, text=True, check=True).stdout
        sections.append(f"## reducer {command}\n\n```text\n{shown}```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
