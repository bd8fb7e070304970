"""The entry point of the `reducer` command, and of `python -m reducer`."""

import gc

from reducer.runtime.process import restart_with_lean_malloc


def main() -> None:
    restart_with_lean_malloc()
    # Imports and parsed records make many objects and hardly any cycles, so frequent collection only costs time.
    gc.set_threshold(100_000)
    from reducer import cli

    cli.main()


if __name__ == "__main__":
    main()
