"""The ``kernel-mix`` command. Until a subcommand runs, only the standard library is imported."""

from kernel_mix.cli.entry import main

__all__ = ["main"]
