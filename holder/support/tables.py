"""A table of plain text, for the terminal, Markdown, HTML and LaTeX. Users' text stays text in each."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import rich.table
from rich.text import Text

from holder.support.console import stdout
from holder.support.files import write_text

MAX_NARROW = 70  # characters in a line; a wider table spans both columns of a paper
ROWS_A_PAGE = 45
# pandas' own escaping leaves < > | [ * and all beyond ASCII, which pdflatex misprints or stops at.
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''", "`": "{`}"},
    **{"±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$", "×": r"$\times$", "−": "$-$", "·": r"$\cdot$"},
    **{"≈": r"$\approx$", "√": r"$\surd$", "‖": r"$\|$", "ε": r"$\varepsilon$", "λ": r"$\lambda$"},
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδζηθικμνξπρστυφχψω"},
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"},
}
_PRINTABLE = re.compile("[ -~–—‘’“”…°À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýĆćČčŁłŃńŐőŒœŘřŚśŠšŰűŹ-ž]")  # in pdflatex's default font


class Bold(str):
    """A cell that is set in bold."""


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
            table.add_row(*(Text(cell, "bold" if isinstance(cell, Bold) else "") for cell in row))
        stdout.print(table)
        for note in self.notes:
            stdout.print(note, soft_wrap=True)
        for following in self.after:
            following.show()

    def markdown(self) -> str:
        def escape(text: str) -> str:
            escaped = re.sub(r"([\\|*<>\[\]`&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
            return f"**{escaped}**" if isinstance(text, Bold) else escaped

        lines = ["| " + " | ".join(map(escape, row)) + " |" for row in (self.header, *self.rows)]
        lines.insert(1, "|" + "---|" * len(self.header))
        notes = "".join(f"- {escape(note)}\n" for note in self.notes)
        return f"**{escape(self.title)}**\n\n" + "\n".join(lines) + "\n" + (notes and f"\n{notes}")

    def html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            cells = (f"<b>{html.escape(cell)}</b>" if isinstance(cell, Bold) else html.escape(cell) for cell in row)
            return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

        lines = "".join([line(self.header, "th"), *(line(row, "td") for row in self.rows)])
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        return f"<p><b>{html.escape(self.title)}</b></p><table>{lines}</table><ul>{notes}</ul>"

    def followed_by(self, other: "Table | None") -> "Table":
        return self if other is None else replace(self, after=[*self.after, other])

    def without(self, *columns: str) -> "Table":
        kept = [place for place, name in enumerate(self.header) if name not in columns]
        header, *rows = ([row[place] for place in kept] for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def latex(self) -> str:
        """Floats with a booktabs table, which LaTeX scales down if it is wider than the line."""
        from pandas import DataFrame

        width = sum(max(map(len, column)) + 1 for column in zip(self.header, *self.rows, strict=True))
        kind = "table*" if width > MAX_NARROW else "table"
        title = re.sub(r"^(Table|Figure) \d+: (.)", lambda match: match[2].upper(), self.title.rstrip("."))
        lines = [r"% Needs \usepackage{booktabs,graphicx}"]
        for start in range(0, max(len(self.rows), 1), ROWS_A_PAGE):
            style = DataFrame(self.rows[start : start + ROWS_A_PAGE], columns=self.header, dtype=object).style.hide()
            style = style.format(latex_text).format_index(latex_text, axis="columns")
            lines += [
                rf"\begin{{{kind}}}[tp]" + (r"\addtocounter{table}{-1}" if start else ""),
                rf"\caption{{{latex_text(title)}{' (continued)' if start else ''}.}}",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                style.to_latex(hrules=True).strip() + "}",
            ]
            if start + ROWS_A_PAGE >= len(self.rows):
                lines.append(rf"\par\smallskip\raggedright\scriptsize {latex_text(' '.join(self.notes))}\par")
            lines.append(rf"\end{{{kind}}}")
        return "\n".join(lines) + "\n"

    def save(self, stem: Path) -> None:
        write_text(stem.with_name(f"{stem.name}.md"), self.markdown())
        write_text(stem.with_name(f"{stem.name}.tex"), self.latex())


def latex_text(text: str) -> str:
    """LaTeX that prints the text. A character that the default font lacks is printed as its code, as in [U+4E2D]."""
    if isinstance(text, Bold):
        return rf"\textbf{{{latex_text(str(text))}}}"
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = re.sub(r"(?<![\w.])-(?=\d)", "−", text)  # a minus sign, not a hyphen
    return "".join(map(_latex_character, text))


def _latex_character(character: str) -> str:
    if unicodedata.decomposition(character).startswith("<super>"):
        return rf"\textsuperscript{{{latex_text(unicodedata.normalize('NFKC', character))}}}"
    if character in _LATEX:
        return _LATEX[character]
    return character if _PRINTABLE.match(character) else f"{{[}}U+{ord(character):04X}{{]}}"
