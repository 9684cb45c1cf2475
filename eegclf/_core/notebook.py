"""The summary that Jupyter shows for an object. Every text in it is escaped."""

from collections.abc import Mapping, Sequence
from html import escape

import pandas as pd

from eegclf._core.messages import first_few, printable

_MOST_ROWS = 30


def summary_html(
    title: str,
    facts: Mapping[str, object],
    table: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
    *,
    simulated: bool = False,
) -> str:
    """A heading, a line for each fact that is not empty, the table's first rows, and the notes."""
    lines = [f"<b>{escape(title)}</b>" + " (simulated data)" * simulated]
    lines += [f"{escape(name)}: {escape(str(fact))}" for name, fact in facts.items() if fact != ""]
    parts = [f"<p>{'<br>'.join(lines)}</p>"]
    if table is not None and len(table):
        shown = table.head(_MOST_ROWS)
        parts.append(shown.to_html(index=False, border=0, na_rep="", float_format=_number))
        if len(table) > len(shown):
            parts.append(f"<p>And {len(table) - len(shown):,} more rows.</p>")
    if notes:
        parts.append(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in first_few(notes))}</ul>")
    # Without these classes, Jupyter would read what lies between two dollar signs as a formula.
    return printable(f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>')


def _number(value: float) -> str:
    return f"{round(value, 3 if abs(value) < 10 else 1):,g}"
