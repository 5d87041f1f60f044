"""Counting the words of many files: a batch, and a step that merges its results."""

import os
import signal
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from taskmill import Task, handler

PIECE = 1_000_000
TOP = 10


class _Letters(dict[int, str]):
    """For `str.translate`. A pattern's \\w would split the scripts whose vowels are marks."""

    def __missing__(self, code: int) -> str:
        self[code] = chr(code) if unicodedata.category(chr(code))[0] in "LMN" else " "
        return self[code]


_LETTERS = _Letters({ord("'"): "'", ord("\N{RIGHT SINGLE QUOTATION MARK}"): "'"})


@handler("count-words")
def count_words(task: Task) -> dict[str, Any]:
    if task.input["dies"] and task.attempt == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    counts: Counter[str] = Counter()
    skipped = {}
    for name in task.input["files"]:
        try:
            counts.update(words_in(Path(os.fsdecode(unquote_to_bytes(name)))))
        except ValueError:
            skipped[name] = "not UTF-8 text"
        except OSError as error:
            skipped[name] = str(error.strerror)
    return {"counts": counts, "skipped": skipped}


@handler("merge-counts")
def merge_counts(task: Task) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    skipped = {}
    for result in task.results["count"]:
        counts.update(result["counts"])
        skipped.update(result["skipped"])
    top = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:TOP]
    return {"top": top, "words": counts.total(), "skipped": skipped}


def words_in(path: Path) -> Counter[str]:
    """Raises `ValueError` if the file is not text."""
    counts: Counter[str] = Counter()
    with path.open(encoding="utf-8") as file:
        # To the end of the line, so that no word is cut in two.
        while text := file.read(PIECE) + file.readline(50 * PIECE):
            if "\0" in text:
                raise ValueError("Text has no NUL.")
            words = (word.strip("'") for word in text.lower().translate(_LETTERS).split())
            counts.update(filter(None, words))
    return counts
