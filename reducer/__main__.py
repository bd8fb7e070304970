"""The entry point of the `reducer` command, and of `python -m reducer`."""

from reducer.runtime.process import restart_with_lean_malloc


def main() -> None:
    restart_with_lean_malloc()
    from reducer import cli

    cli.main()


if __name__ == "__main__":
    main()
