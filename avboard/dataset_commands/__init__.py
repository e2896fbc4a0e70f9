"""`avboard dataset`. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from avboard.dataset_commands import aligning, importing, simulating, speakers, syncing

app = typer.Typer(help="Build test sets from files on disk.", no_args_is_help=True)
for module in (importing, speakers, aligning, simulating, syncing):
    app.add_typer(module.app)
