"""The list of commands, and how any of them ends. Each is imported only when it runs."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from taskmill.problems import Problem, nearest, quoted
from taskmill.values.escapes import safe
from taskmill.version import __version__

# A command's name: the module that defines it under that name, and its line in the help.
COMMANDS = {
    "submit": ("submit", "Submit one task, a batch or a graph."),
    "status": ("jobs", "Show how a job stands."),
    "watch": ("jobs", "Follow a job until it ends."),
    "steps": ("jobs", "List a job's steps."),
    "tasks": ("tasks", "List a job's tasks, or all that are running."),
    "trace": ("jobs", "List the states that a job's Step Functions definition has entered."),
    "task": ("tasks", "Show a task's input, result and attempts."),
    "results": ("results", "Export a job's results as JSON Lines, a workbook or CSV."),
    "resolve": ("tasks", "Approve, reject or finish a task that waits for an answer."),
    "send": ("events", "Send an event to the steps that wait for it."),
    "unsend": ("events", "Delete an event."),
    "cancel": ("actions", "Cancel a job, or many."),
    "retry": ("actions", "Run again what did not succeed, or from a step."),
    "pause": ("actions", "Let no more tasks begin in a job, or in many."),
    "resume": ("actions", "Let paused jobs go on."),
    "failures": ("failures", "List what has failed in all jobs, by error."),
    "jobs": ("jobs", "List jobs, newest first."),
    "types": ("types", "List types, change their limits, pause them."),
    "schedules": ("schedules", "List, set, pause and delete schedules."),
    "workflows": ("workflows", "List, save and delete named workflows."),
    "check": ("check", "Find what a stack would refuse in files, with no stack."),
    "health": ("health", "Check that the stack's timers run."),
    "doctor": ("doctor", "Prove that a stack works, or say what to change."),
    "dev": ("dev", "Run a whole stack on this machine."),
    "demo": ("demo", "Count the words in a folder, on a stack of its own."),
    "init": ("init", "Start a SAM app with one handler and its test."),
    "keys": ("keys", "Create, list and revoke the API keys of a deployed stack."),
    "completion": ("group", "Print the script that completes commands in a shell."),
}
ELSEWHERE = {"approve": "resolve", "reject": "resolve", "run": "submit", "wait": "watch"}
"""Names that people guess, each with the command that they mean."""

# As a shell reports a process that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            module = import_module(f"taskmill.cli.{COMMANDS[cmd_name][0]}")
            command: click.Command = getattr(module, cmd_name)
            return command
        if ctx.resilient_parsing:
            return None
        hint = nearest(ELSEWHERE.get(cmd_name, cmd_name), COMMANDS)
        raise click.UsageError(f"There is no command {quoted(cmd_name)}.{hint}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name][1]) for name in names] + options

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except click.ClickException as error:
            message = safe(error.format_message(), keep="\n")
            if isinstance(error, click.UsageError) and message != error.format_message():
                raise click.UsageError(message, error.ctx) from None
            if message != error.format_message():
                raise click.ClickException(message) from None
            raise
        except Problem as error:
            raise click.ClickException(safe(error, keep="\n")) from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except OSError as error:
            # Python flushes standard output again as it exits, and would print a second error.
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(PIPE_CLOSED)
            raise click.ClickException(safe(error)) from None


class ListsByDefault(click.Group):
    """A group that runs its `list` command when it is given no other."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(
            ctx, ["list", *args] if bare and not ctx.resilient_parsing else args
        )


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="taskmill")
def main() -> None:
    """Run tasks, batches and graphs on a Taskmill stack.

    The commands that call a stack read TASKMILL_URL and TASKMILL_API_KEY.
    """
    # A terminal that cannot show a character gets its escape.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options, job ids and types.

    \b
    In ~/.bashrc or ~/.zshrc:  eval "$(taskmill completion bash)"  # or zsh
    In fish's config.fish:     taskmill completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(main, {}, "taskmill", "_TASKMILL_COMPLETE").source())
