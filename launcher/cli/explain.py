"""`launch explain`: a rule's reasons."""

from typing import Annotated

import typer

from launcher.cli.show.columns import columns
from launcher.cli.show.console import out
from launcher.cli.show.rules import last_read_text, scope_of
from launcher.core.errors import UsageError, nearest
from launcher.judge.catalogue import all_rules


def command(
    code: Annotated[str | None, typer.Argument(help="A code; without one, all are listed.")] = None,
) -> None:
    """Say what a rule checks, why, and on whose word."""
    from launcher.diagnose import signatures

    rules = all_rules()
    if code is None:
        out.print(
            columns(["code", "checks"], [(c, r.explanation.partition("\n\n")[0]) for c, r in rules.items()])
        )
        return
    code = code.lower()
    logged = {signature.code: signature for signature in signatures()}
    if code not in rules and code not in logged:
        raise UsageError(f"no rule has the code {code}. {nearest(code, [*rules, *logged])}")
    out.print(code, style="bold")
    if code in rules:
        out.print(f"\n{rules[code].explanation}\n")
        for name, value in scope_of(rules[code]).items():
            out.print(f"{name}: {value}")
        if rules[code].kind != "own":
            out.print(f"\n{last_read_text()}")
    else:
        out.print(
            f"\nAn error that `launch diagnose` knows in logs. {logged[code].message}\n\n{logged[code].fix}"
        )
