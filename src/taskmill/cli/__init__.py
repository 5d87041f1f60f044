"""The `taskmill` command."""

from taskmill.cli.group import main

__all__ = ["main"]
