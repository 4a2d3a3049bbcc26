"""`fewer demo`"""

import shlex
from typing import Annotated

import typer

from fewer.cli.run_folder import run_folder
from fewer.cli.select import Out, select
from fewer.report.console import say
from fewer.storage import write_atomically


def demo(
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For the simulation.")] = 0,
    out: Out = None,
) -> None:
    """Simulate a robot among radio anchors, save it as CSV, and run select on it."""
    from fewer.data.simulator import simulate

    with run_folder(out) as folder:
        X, y, run = simulate(recordings=16, seed=seed)
        table = X.join(y)
        table.insert(0, "run", run)
        train, test = (folder.path / f"simulated-{part}.csv" for part in ("train", "test"))
        write_atomically(train, table[run <= 12].to_csv(index=False, lineterminator="\n"))
        write_atomically(test, table[run > 12].to_csv(index=False, lineterminator="\n"))
    say(f"Simulated data: a robot drives two corridors among {X.shape[1]} radio anchors.")
    arguments = [str(train), "--target", "x", "--target", "y", "--recording", "run"]
    arguments += ["--metric", "euclidean", "--test", str(test), "--out", str(folder.path)]
    say(f"$ fewer select {shlex.join(arguments)}")
    command = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    command.command()(select)
    command(arguments)
