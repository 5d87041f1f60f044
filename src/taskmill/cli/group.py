"""The list of commands. Each is imported only when it runs, so that all of them start quickly."""

from importlib import import_module

import click

from taskmill.version import __version__

# A command's name: the module that defines it under that name, and its line in the help.
COMMANDS = {
    "dev": ("dev", "Run a whole stack on this machine."),
    "demo": ("demo", "Count the words in a folder, on a stack of its own."),
    "init": ("init", "Start a SAM app with one handler and its test."),
    "keys": ("keys", "Create, list and revoke the API keys of a deployed stack."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"taskmill.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="taskmill")
def main() -> None:
    """Run tasks, batches and graphs on a Taskmill stack."""
