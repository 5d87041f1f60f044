"""`taskmill submit`."""

from typing import Any

import click

from taskmill.cli import progress, terminal
from taskmill.cli.compose import compose, job_options
from taskmill.cli.options import (
    namespace_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client


@click.command()
@remote
@namespace_option
@job_options
@click.option(
    "--idempotency-key", metavar="KEY", help="A repeat under this key gets the same job back."
)
@progress.wait_option
@progress.timeout_option
@click.option("--dry-run", is_flag=True, help="Check and measure the job, but do not run it.")
def submit(
    client: Client,
    namespace: str | None,
    idempotency_key: str | None,
    wait: bool,
    timeout: float | None,
    dry_run: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Submit the job in FILE (JSON, YAML, or - for standard input), or the one that the flags
    describe, and print its id. Flags win over the file.

    \b
      taskmill submit --type echo --input '{"hello": "world"}' --wait
      taskmill submit --type invoice --items customers.csv
      taskmill submit --workflow orders --input @order.json
      taskmill submit pipeline.yaml --dry-run
    """
    document = compose(client, flags, namespace) | ({"namespace": namespace} if namespace else {})
    if dry_run:
        plan = client.dry_run(document)
        if as_json:
            terminal.print_json(plan)
        else:
            terminal.print_fields({it.replace("_", " "): plan[it] for it in plan})
        return
    job = client.submit(document, idempotency_key=idempotency_key)
    progress.hand_over(client, job, wait, timeout, as_json)
