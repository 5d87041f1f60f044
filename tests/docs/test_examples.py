"""The examples in README.md and docs/*.md run, against a real `taskmill dev`.

A page is one sitting: its fenced blocks run from top to bottom in an empty folder, with a server
of its own, and with TASKMILL_URL and TASKMILL_API_KEY set. A block's language says what is done:

python       Blocks that hold `@handler(` make up `handlers.py`, which the server serves from the
             start. All blocks run in one namespace, and their `test_*` functions are called.
json, yaml   Must parse. A job (it has "steps" or "type", and no "id") must end in SUCCESS.
jsonc        As json, after its comments are dropped.
sh           Each command must exit with 0. Variables and the folder carry over.
console      As sh, for the lines that start with `$ `. The lines below a command must be in its
             output, in order; `...` stands for any text, and the amount of space does not matter.
any other    Not run: text, mermaid, csv.

In commands and Python, `http://127.0.0.1:8700` becomes the server's address, and `JOB_ID` and
`TASK_ID` become the newest job and its first task. `taskmill dev ...` only has its options checked.
The server allows no outside host. Commands are limited to `sitting.PROGRAMS`, and `curl` to the
server, so `make`, `pip`, `git`, `sam`, `aws` and `taskmill keys` need one of the last two markers.

A marker is an HTML comment on the line above a block, which readers do not see:

<!-- file: job.yaml -->              Write the block to this file, or add it to the end. It is not
                                     run, but Python with `@handler(` is served.
<!-- edit: handlers.py -->           Add the block to a served file now, and wait for the reload.
<!-- ends: FAILURE -->               The job ends in this status.
<!-- dry run -->                     The job is only checked: it would wait, or call other hosts.
<!-- fails -->                       The commands may exit with any code; their output must match.
<!-- tested by: tests/some/path -->  Not run here. The path must exist.
<!-- not run: needs AWS -->          Not run at all, for this reason.

One page alone: pytest tests/docs -k quickstart
"""

import pytest

from tests.docs.pages import PAGES, ROOT, blocks
from tests.docs.sitting import sit


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    found = blocks(page)
    for block in found:
        if block.marker == "tested by":
            assert (ROOT / block.argument.partition("::")[0]).exists(), block.place
    sit([block for block in found if block.runs], tmp_path, monkeypatch)
