"""The `pcaimage` command. Each subcommand is the function named after its module here.

Only the module of the command that is run is imported. It loads NumPy only inside its functions,
so that its help comes at once.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from pcaimage.batch.process import EXPECTED_ERRORS, cause_of, own_the_process
from pcaimage.cli import console
from pcaimage.errors import UsageError

COMMANDS = {
    "compress": "Write pictures as .pcai files.",
    "decompress": "Turn .pcai files back into ordinary pictures.",
    "info": "Check .pcai files and list what they hold.",
    "denoise": "Remove noise, or clean scanned pages.",
    "compare": "Show what k does, or check a batch's results.",
    "analyze": "Show the principal components of pictures or a table.",
}


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise  # click deals with both
    except click.UsageError as error:
        console.print_error(" ".join(error.format_message().split()))
        raise click.exceptions.Exit(error.exit_code) from error
    except UsageError as error:
        console.print_error(str(error))
        raise click.exceptions.Exit(click.UsageError.exit_code) from error
    except EXPECTED_ERRORS as error:
        console.print_error(": ".join([*getattr(error, "__notes__", []), cause_of(error)]))
        raise click.exceptions.Exit(1) from error
    except KeyboardInterrupt as error:
        console.print_error("interrupted")
        raise click.exceptions.Exit(128 + signal.SIGINT) from error


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"pcaimage.cli.{cmd_name}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors(), console.printing_notices():
            return super().invoke(ctx)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as a whole process; `main.main()` runs a command and leaves the process alone."""
        own_the_process()
        console.own_the_streams()
        return super().__call__(*args, **kwargs)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pcaimage")
def main() -> None:
    """Compress and denoise pictures by principal component analysis."""
