"""Help pages that list a command's many options under headings."""

from collections.abc import Collection
from typing import Any

import click

from brimstone.cli.options import Decorator, spread_controls

_FIRST_HEADING = "Options"
_HELP_ALL = "--help-all"


def section(heading: str, options: Decorator) -> Decorator:
    """Add options under a heading. Those that have a heading already keep it."""

    def decorate(command: Any) -> Any:
        earlier = len(getattr(command, "__click_params__", ()))
        for option in options(command).__click_params__[earlier:]:
            option.heading = getattr(option, "heading", heading)
        return command

    return decorate


class SectionedCommand(click.Command):
    """Given `common` options, --help lists only those, and --help-all lists every one."""

    def __init__(self, *arguments: Any, common: Collection[str] = (), **more: Any) -> None:
        super().__init__(*arguments, **more)
        self.common = common
        if common:
            click.help_option(_HELP_ALL, help="Show every option.", callback=_show_all)(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, spread_controls(args, self))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        is_brief = self.common and _HELP_ALL not in ctx.meta
        sections: dict[str, list[tuple[str, str]]] = {_FIRST_HEADING: []}
        for option in self.get_params(ctx):
            if is_brief and option.opts[-1] not in (*self.common, "--help", _HELP_ALL):
                continue
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "heading", _FIRST_HEADING), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _show_all(ctx: click.Context, _option: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        ctx.meta[_HELP_ALL] = True
        click.echo(ctx.get_help())
        ctx.exit()
