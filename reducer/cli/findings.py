"""The tables in `stream`'s summary that say what cleaning found."""

from typing import TYPE_CHECKING

from reducer.cli.terminal import table

if TYPE_CHECKING:
    from reducer.manifest import Manifest

_MOST_TEMPLATES_SHOWN = 20


def findings_tables(manifest: Manifest) -> list[str]:
    """Each table has a blank line before it, and the last has one after."""
    lines = [*_test_sets(manifest), *_templates(manifest)]
    return lines + [""] * bool(lines and not manifest.strata)


def _test_sets(manifest: Manifest) -> list[str]:
    rows = [
        (
            file.name,
            f"{file.items:,}",
            f"{file.items_found:,}",
            f"{file.items_found / file.items:.1%}",
            f"{file.rows_dropped:,}",
        )
        for file in manifest.against
    ]
    return ["", *table([("test file", "items", "found", "share", "rows dropped"), *rows], longest=120)] if rows else []


def _templates(manifest: Manifest) -> list[str]:
    rows = [
        (" ".join(template.text.split()), template.place, f"{template.tokens:,}", f"{template.rows:,}")
        for template in manifest.templates[:_MOST_TEMPLATES_SHOWN]
    ]
    if not rows:
        return []
    lines = table([("template, not compared", "place", "tokens", "rows"), *rows], left=2, longest=64)
    more = manifest.template_count - len(rows)
    return ["", *lines, *[f"and {more:,} more, which fewer rows have"] * bool(more)]
