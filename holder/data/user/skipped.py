"""Telling the user about rows that are not used."""

from collections.abc import Sequence
from pathlib import Path

from holder.data.user.readers.columns import distinct
from holder.data.user.readers.source import Row
from holder.support.errors import HolderError
from holder.support.files import write_csv


def check_unreadable(rows: Sequence[Row], share: float | None, report: Path | None) -> list[str]:
    """A note on the rows with a reason, or an error if they are more than `share` of all. None allows no such row."""
    bad = [row for row in rows if row.reason is not None]
    if share is not None and not 0 <= share <= 1:
        raise HolderError(f"max_unreadable is a share from 0 to 1, such as 0.05, not {share}.")
    if not bad:
        return []
    if share is None:
        raise bad[0].refusal(str(bad[0].reason))
    listed = f" They are listed in {report}." if report else ""
    if len(bad) < len(rows) and len(bad) <= share * len(rows):
        return [f"Rows that cannot be read are not used: {listing(bad)}.{listed}"]
    first = "".join(f"\n  {row.place}: {row.reason} ({' | '.join(row.cells)[:80]!r})" for row in bad[:5])
    if len(bad) == len(rows):
        raise HolderError(
            f"None of the {len(rows):,} rows can be read.{first}\nCheck the format and the columns.{listed}"
        )
    raise HolderError(
        f"{len(bad):,} of {len(rows):,} rows cannot be read ({len(bad) / len(rows):.1%}; the limit is {share:.1%})."
        f"{first}\nCorrect or remove them, or in training raise dataset.max_unreadable.{listed}"
    )


def listing(rows: Sequence[Row], limit: int = 12) -> str:
    """A count and the first places, as in `3, at lines 4, 9, 12`."""
    lines = ", ".join(str(row.line) for row in rows[:limit]) + (", …" if len(rows) > limit else "")
    return f"{len(rows):,}, at {rows[0].counted}{'s' if len(rows) > 1 else ''} {lines}"


def write_skipped(path: Path | None, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """List the rows with a reason in a CSV file. With none, an older list is removed."""
    if path is None:
        return
    if skipped := [(Path(row.file).name, row.line, row.reason, *row.cells) for row in rows if row.reason is not None]:
        write_csv(path, distinct(["file", "line", "reason", *columns]), skipped)
    else:
        path.unlink(missing_ok=True)
