"""Any text as LaTeX that prints it, with no package."""

import unicodedata

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\, LaTeX would read them as its arguments
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''", "`": "{`}"},
    **{"–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", "…": r"\dots{}"},
}
_MATHEMATICS = {
    **{"±": r"\pm", "≥": r"\geq", "≤": r"\leq", "×": r"\times", "−": "-", "·": r"\cdot", "≈": r"\approx"},
    **{"√": r"\surd", "‖": r"\|", "∞": r"\infty", "→": r"\to", "°": r"^\circ", "²": "^2", "³": "^3"},
    **{"ε": r"\varepsilon", "µ": r"\mu", "λ": r"\lambda", "Λ": r"\Lambda"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].lower() for letter in "αβγδζηθικμνξπρστυφχψω"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΦΨΩ"},
}
# The letters beyond ASCII that pdflatex prints in its default font.
_LETTERS = "ßæÆœŒøØłŁåÅçÇ" + "".join(
    letter
    for accent in "\u0300\u0301\u0302\u0303\u0308\u030b\u030c"
    for base in "aeiouyncszrAEIOUYNCSZR"
    if len(letter := unicodedata.normalize("NFC", base + accent)) == 1 and ord(letter) < 0x180
)


def escape(text: str) -> str:
    """A character that the default font lacks is printed as its code, such as [U+4E2D]."""
    return "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character in _MATHEMATICS:
        return f"${_MATHEMATICS[character]}$"
    if " " <= character <= "~" or character in _LETTERS:
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"
