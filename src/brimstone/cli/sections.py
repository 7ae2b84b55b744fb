"""Help pages that list a command's many options under headings."""

from typing import Any

import click

from brimstone.cli.options import Decorator

_FIRST_HEADING = "Options"


def section(heading: str, options: Decorator) -> Decorator:
    """Add options under a heading. Those that have a heading already keep it."""

    def decorate(command: Any) -> Any:
        earlier = len(getattr(command, "__click_params__", ()))
        for option in options(command).__click_params__[earlier:]:
            option.heading = getattr(option, "heading", heading)
        return command

    return decorate


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_FIRST_HEADING: []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "heading", _FIRST_HEADING), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
