"""Text and tables as LaTeX and as Markdown. Whatever a user named stays text."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from eegclf._core.messages import one_line

_ROWS_A_PAGE = 40
_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        # After the end of a row, these would be its options.
        **{letter: "{" + letter + "}" for letter in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "–": "--",
        "µ": r"\textmu{}",
    }
)
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


@dataclass(frozen=True)
class TextTable:
    """A table of plain text, whose first `text_columns` are names and whose others are numbers."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int


def latex(text: str) -> str:
    """`text` as LaTeX prints it unchanged."""
    return re.sub("-(?=-)", "-\0", one_line(text)).translate(_LATEX).replace("\0", "{}")


def markdown(text: str) -> str:
    """`text` as Markdown shows it unchanged, within a line or a cell."""
    marked = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", one_line(text))
    return re.sub(r"&(?! )|[<>](?![\d ])", lambda sign: html.escape(sign[0]), marked)


def latex_table(table: TextTable) -> str:
    """A float to `\\input`, or one for each page that the rows fill."""
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for first in range(0, len(table.rows), _ROWS_A_PAGE):
        header, *body = (
            " & ".join(map(latex, row)) + r" \\"
            for row in (table.header, *table.rows[first : first + _ROWS_A_PAGE])
        )
        caption = (
            r"\addtocounter{table}{-1}\caption[]{Continued.}"
            if first
            else rf"\caption{{{latex(table.caption)}}}\label{{tab:{table.name}}}"
        )
        lines += [r"\begin{table*}[tp]", r"\centering\small", caption, r"\smallskip"]
        lines += [_SHRUNK_TO_FIT, rf"\begin{{tabular}}{{{columns}}}"]
        lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        lines += [r"\end{tabular}}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def markdown_table(table: TextTable) -> str:
    """The caption, then a table of pipes."""
    header, *body = ([*map(markdown, row)] for row in (table.header, *table.rows))
    rule = ["---"] * table.text_columns + ["---:"] * (len(header) - table.text_columns)
    lines = (f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
    return f"{markdown(table.caption)}\n\n{''.join(lines)}"
