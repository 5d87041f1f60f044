"""Rows of a table that are no items: totals, a row of units, and a note at the foot."""

import math
import re
from collections.abc import Iterator
from itertools import chain

from taskmill.files import numbers
from taskmill.files.bookmark import Row, Sums
from taskmill.files.header import filled
from taskmill.files.source import Options, Refusal, Say

_WORD = (
    r"(?:(?:sub|grand|sous)[- ]?|zwischen|gesamt|del)?"
    r"(?:total(?:s|es?|t)?|totaal|sum(?:me|ma|a)?|somme|gesamt|average|итого|[合小总総][計计])"
)
_HINT = re.compile("tota|sum|somme|gesamt|average|итого|計|计")
"""Is in every `_WORD`, and much faster to look for."""
_LABEL = re.compile(rf"\W*{_WORD}\W*|(?:sub|grand)[- ]?total\b.*")
_PART_OF_LABEL = re.compile(rf"{_WORD}\b.*|.*\b{_WORD}\W*")
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
_SIGNS = "$€£¥%" + numbers.GAPS
LISTED_LINES = 10

Amounts = dict[int, dict[int, int | None]]
"""The columns that have mostly numbers, each with what makes its cells fit for `float`."""


def check_first(rows: list[Row], options: Options) -> None:
    """Refuses a first row that has only words, and has them only above numbers."""
    if options.first_line or len(rows) < 2 or _DIGIT.search("".join(rows[0].cells)):
        return
    words = {at for at, cell in enumerate(rows[0].cells) if cell.strip(" -")}
    if words and words <= _amounts(rows[1:]).keys():
        line = rows[0].line
        raise Refusal(
            line,
            f"if this row gives units, leave it out with --first-line {line + 1}. "
            f"If it is an item, pass --first-line {line}.",
        )


def without(
    rows: Iterator[Row], sample: list[Row], options: Options, say: Say, sums: Sums
) -> Iterator[Row]:
    """A row that adds up others would become a task like them. A customer may be called Total,
    so such a row is refused until the user says what it is."""
    amounts = _amounts(sample)
    if sums.held is None:
        sums.whole, sums.part = dict.fromkeys(amounts, 0.0), dict.fromkeys(amounts, 0.0)
    # Each row is judged one row late, because the last row is judged more strictly.
    for following in chain(rows, [None]):
        row, sums.held = sums.held, following
        if row is None:
            continue
        line, is_last = row.line, following is None
        is_judged = line != options.last_line
        if is_judged and is_last and _is_note(row, sums.above):
            fix = f"leave it out with --last-line {line - 1}. If it is an item, pass --last-line"
            raise Refusal(line, f"if this row is a note, {fix} {line}.")
        values = _values(row.cells, amounts)
        if is_judged and options.totals != "keep" and _is_total(row, values, sums, is_last=is_last):
            if options.totals != "drop":
                last = f" or --last-line {line - 1}" * is_last
                raise Refusal(
                    line,
                    f"if this row adds up others, leave such rows out with --totals drop{last}. "
                    "If it is an item, pass --totals keep.",
                )
            sums.dropped += 1
            sums.dropped_lines += [str(line)] * (sums.dropped <= LISTED_LINES)
            sums.part = dict.fromkeys(amounts, 0.0)
            continue
        for at, value in values.items():
            sums.whole[at] += value
            sums.part[at] += value
        sums.count, sums.above = sums.count + 1, row
        yield row
    if dropped := sums.dropped:
        more = f" and {dropped - LISTED_LINES:,} more" * (dropped > LISTED_LINES)
        say(f"Left out as totals: line{'s' * (dropped > 1)} {', '.join(sums.dropped_lines)}{more}.")


def _amounts(rows: list[Row]) -> Amounts:
    found = {}
    for at in range(max((len(row.cells) for row in rows), default=0)):
        cells = [text for row in rows if (text := "".join(row.cells[at : at + 1]).strip(_SIGNS))]
        ways = [set(it) for it in map(numbers.readings, cells) if it]
        if 2 * len(ways) > len(cells):
            group = "." if {","} in ways else ","
            found[at] = {**str.maketrans(",", "."), **str.maketrans("", "", _SIGNS + group)}
    return found


def _values(cells: list[str], amounts: Amounts) -> dict[int, float]:
    values = {}
    for at, plain in amounts.items():
        try:
            values[at] = float(cells[at].translate(plain))
        except (ValueError, IndexError):
            continue
    return values


def _is_total(row: Row, values: dict[int, float], sums: Sums, *, is_last: bool) -> bool:
    if _HINT.search(" ".join(row.cells).lower()) and _is_labelled(row.cells):
        return True
    return (is_last or "" in row.cells) and _is_sum(row, values, sums, is_last=is_last)


def _is_labelled(cells: list[str]) -> bool:
    texts = [text for cell in cells if (text := cell.strip().lower())]
    words = [text for text in texts if _LETTER.search(text)]
    if not any(_DIGIT.search(text) and not _PART_OF_LABEL.fullmatch(text) for text in texts):
        # A formula that was saved without its value leaves the label alone in its row.
        return len(texts) == 1 < len(cells) and bool(_LABEL.fullmatch(texts[0]))
    # In a full row, a later cell that says "total" is a value like any other.
    labels = words if len(texts) < len(cells) else texts[:1]
    return any(_LABEL.fullmatch(text) or text.startswith("subtotal") for text in labels) or (
        any(text.startswith("subtotal") for text in words)
        or (len(words) == 1 and bool(_PART_OF_LABEL.fullmatch(words[0])))
    )


def _is_sum(row: Row, values: dict[int, float], sums: Sums, *, is_last: bool) -> bool:
    """Whatever its label, the row has nothing else but the sums of those above it."""
    above, count = sums.above, sums.count
    if above is None or not any(values.values()):
        return False
    adds_up = any(
        all(math.isclose(value, it[at], abs_tol=0.005) for at, value in values.items())
        for it in (sums.part, sums.whole)
    )
    if not (adds_up or is_last):
        return False
    labels, is_sparse = filled(row) - len(values), filled(row) < filled(above)
    if is_last and not labels and above.cells[0].strip() and not row.cells[0].strip():
        # With no key and no text, a last row is no item even if it sums only some of the others.
        return adds_up or (count > 1 and filled(row) + 1 < filled(above))
    # The ids 1, 2 and 3 add up by chance, so a row that is as full as the others needs more rows.
    return adds_up and labels <= 1 and ((is_sparse and count > 1) or (is_last and count > 2))


def _is_note(row: Row, above: Row | None) -> bool:
    is_alone = filled(row) == 1 and " " in row.cells[0].strip() and not _is_labelled(row.cells)
    return is_alone and above is not None and filled(above) > 1 and row.line > above.line + 1
