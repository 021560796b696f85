"""A table of plain text, for the terminal, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import rich.table
from rich.text import Text

from holder.support.console import stdout
from holder.support.files import write_text
from holder.support.latex import escape as escape_latex


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    after: Sequence["Table"] = ()  # shown below it; each is saved by itself

    def show(self) -> None:
        table = rich.table.Table(title=Text(self.title), title_justify="left")
        for name in self.header:
            table.add_column(Text(name), overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row))
        stdout.print(table)
        for note in self.notes:
            stdout.print(note, soft_wrap=True)
        for following in self.after:
            following.show()

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\|*<>\[\]`&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))

        lines = ["| " + " | ".join(map(escape, row)) + " |" for row in (self.header, *self.rows)]
        lines.insert(1, "|" + "---|" * len(self.header))
        notes = "".join(f"- {escape(note)}\n" for note in self.notes)
        return f"**{escape(self.title)}**\n\n" + "\n".join(lines) + "\n" + (notes and f"\n{notes}")

    def latex(self) -> str:
        header, *rows = (" & ".join(map(escape_latex, row)) + r" \\" for row in (self.header, *self.rows))
        caption = " ".join(map(escape_latex, [self.title.rstrip(".") + ".", *self.notes]))
        lines = [r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\toprule", header, r"\midrule", *rows]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])

    def save(self, stem: Path) -> None:
        write_text(stem.with_name(f"{stem.name}.md"), self.markdown())
        write_text(stem.with_name(f"{stem.name}.tex"), self.latex())
