"""`sfumato check`."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli import options


@click.command()
@click.argument("method")
@options.set_option
@options.device_option
@options.workdir_option
def check(method: str, overrides: dict[str, Any], device: str | None, workdir: Path) -> None:
    """Test a method against the method contract."""
    from sfumato.registry.contract import check_contract
    from sfumato.registry.lookup import find
    from sfumato.training.devices import choose_device

    entry = find(method, workdir)
    entry.resolve(overrides)
    failed = []
    for clause, problem in check_contract(entry, overrides, choose_device(device)):
        click.echo(f"FAIL  {clause}: {problem}" if problem else f"ok    {clause}")
        if problem:
            failed.append(clause)
    if failed:
        raise click.ClickException(f"{entry.name} breaks the contract: {'; '.join(failed)}")
    click.echo(f"{entry.name} keeps the contract.")
