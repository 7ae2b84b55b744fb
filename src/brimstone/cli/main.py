"""The `brimstone` command: finds the chosen subcommand, and is the one place that prints errors."""

import ctypes
import gc
import importlib
import os
import platform
import signal
import warnings
from typing import Any

import click

from brimstone.cli.options import refuse_repeats
from brimstone.core.errors import BrimstoneError
from brimstone.core.files import OUT_OF_SPACE
from brimstone.core.version import VERSION

# Each is the function `command` of the module of that name.
SECTIONS = {
    "Whole studies": ("demo", "run"),
    "Single steps": ("index", "align", "call", "smooth", "dmr", "alleles"),
    "Results": ("report", "plot", "annotate", "levels", "convert"),
    "Testing methods": ("simulate", "evaluate"),
}

# How Polars starts the warning that it gives just before an illegal instruction ends the process.
_OLD_PROCESSOR = "Missing required CPU features"

# Options of glibc's mallopt, with sizes in bytes.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_REUSED, _MOST_KEPT_FREE = 32 << 20, 128 << 20


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"brimstone.cli.{name}").command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, ctx, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (f"{name:8}", it.get_short_help_str(80))
                        for name, it in commands.items()
                        if it
                    ]
                )

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BrimstoneError as error:
            raise click.ClickException(str(error)) from error
        except RuntimeWarning as error:
            if not str(error).startswith(_OLD_PROCESSOR):
                raise
            raise click.ClickException(
                "This processor lacks AVX2 or other instructions that the usual build of Polars "
                "needs. Install the build for older processors: pip install 'polars[rtcompat]'"
            ) from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Use fewer --threads, or a machine with more memory."
            ) from error
        except OSError as error:
            remedy = " Free some disk space and run again." if error.errno in OUT_OF_SPACE else ""
            raise click.ClickException(f"{error}.{remedy}") from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Nothing unfinished was kept.", err=True)
            os._exit(128 + signal.SIGINT)  # A plain exit would wait for busy threads.


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="brimstone")
def brimstone() -> None:
    """From bisulfite sequencing reads to differentially methylated regions (DMRs).

    \b
    Example:
      brimstone run samples.csv --reference genome.fa --output results
    """


def _reuse_freed_memory() -> None:
    """Else glibc gives a batch's arrays back to the system, and the next one faults them in."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_FREE)
        mallopt(_M_ARENA_MAX, 1)  # Arrays are made under the GIL, so threads lose nothing by this.


def main() -> None:
    # Our own threads share out the work; BLAS threads inside each of them would only contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.filterwarnings("error", _OLD_PROCESSOR, RuntimeWarning)
    # A batch system's SIGTERM then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Numba's many lasting objects cost the collector half a second, at import and at exit.
    gc.set_threshold(100_000)
    _reuse_freed_memory()
    try:
        brimstone(prog_name="brimstone")
    finally:
        gc.freeze()
