"""Running a subcommand, and turning whatever stops it into a message and an exit code."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import FrameType

from kernel_mix.cli.console import Console
from kernel_mix.cli.parser import UsageError, make_parser

FAILED, MISUSED, FAULT = 1, 2, 70

#: The library's messages name Python's way out. These are the same ways on the command line.
_HINTS = {
    'ExponentialDistance(metric="precomputed") to': "mark the file with --distances NAME",
    "similarities, use Precomputed": "leave out --distances",
    'on_indefinite="clip"': "that is --on-indefinite clip",
    "KernelMixRegressor": "that is --task regression",
    "kernels=": "kernels are set with --kernel NAME=KERNEL",
    "preprocess=": "preprocessing is set with --preprocess NAME=STEP",
    "importance=False": "that is --importance none",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its exit code."""
    parser, words = make_parser(), list(sys.argv[1:] if argv is None else argv)
    try:
        args = parser.parse_args(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    if args.command is None:
        parser.print_help(sys.stderr)
        return MISUSED
    args.words = words
    console = Console(args.quiet)
    signals: list[int] = []
    try:
        with _stopping_on_signals(signals), console.showing_warnings():
            import_module(f"kernel_mix.cli.{args.command}").run(args, console)
    except (Exception, KeyboardInterrupt) as error:
        if args.debug:
            traceback.print_exc()
        # An interruption inside an import or a compiled loop can surface as another error.
        if signals or isinstance(error, KeyboardInterrupt):
            console.fail("interrupted.")
            return 128 + (signals[0] if signals else signal.SIGINT)
        return _explain(error, args.command, console)
    return 0


def _explain(error: BaseException, command: str, console: Console) -> int:
    if isinstance(error, BrokenPipeError):  # as after `| head`; Python's last flush must not fail
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    if isinstance(error, UsageError):
        console.fail(f"{error} See kernel-mix {command} --help.")
        return MISUSED
    if isinstance(error, ValueError | OSError | ImportError | MemoryError):
        message = str(error).replace("pass overwrite=True (--force)", "pass --force")
        if hints := [hint for phrase, hint in _HINTS.items() if phrase in message]:
            message += f" (In this command, {hints[0]}.)"
        console.fail(message or "out of memory. Use fewer features, or --jobs 1.")
        return FAILED
    console.fail(
        f"unexpected {type(error).__name__}: {error}\n"
        "Run again with --debug to see where, and please report it."
    )
    return FAULT


@contextmanager
def _stopping_on_signals(received: list[int]) -> Iterator[None]:
    """Make ``kill`` and a closed terminal act as Ctrl-C does, so that drafts are removed."""

    def stop(number: int, _: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, stop)
        for number in numbers
        if threading.current_thread() is threading.main_thread()
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
