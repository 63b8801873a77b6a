"""The `iad` command. Everything else is imported late, so that `--help` answers at once."""

import atexit
import gc
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal

import typer

from iad_cli.cli import campaign
from iad_cli.core.errors import IadError
from iad_cli.core.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(help="Settings as key=value, such as scenario=strong_fast alpha=0.5."),
]
Multirun = Annotated[
    bool, typer.Option("--multirun", "-m", help="Sweep over values such as alpha=0.7,0.5.")
]
ShowConfig = Annotated[
    Literal["job", "hydra", "all"] | None,
    typer.Option("--cfg", help="Print the settings instead of running: job shows iad's keys."),
]

CONFIGURED_COMMANDS = {
    "run": "Run every stage that is not yet cached, then the report.",
    "detect": "Propose boxes for every image and class, and measure them.",
    "featurize": "Turn the proposals into series with features.",
    "train-prob": "Train an IAD-Prob agent on each fold.",
    "train-rl": "Train an IAD-RL agent on each fold.",
    "simulate-dialogs": "Score every strategy, and write results.csv.",
    "plan": "Estimate a job's hours and cost from an annotated pilot, and recommend a strategy.",
    "every-object": "Box every object, with a detector that learns from the first images.",
    "retrain": "Annotate a dataset while the detector is retrained: the paper's Figure 3.",
    "train-detector": "Train a detector on a dataset's true boxes, and write its checkpoint.",
    "propagate": "Get masks by verifying a few of each cluster, and compare with the baselines.",
    "segment": "Predict a pool of masks for `propagate`, and measure them.",
    "propose": "Help a campaign to label its remaining images before an audit, in shards.",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"iad {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Intelligent Annotation Dialogs: find the cheapest way to get boxes and masks annotated.

    Start with: iad run scenario=weak_fast alpha=0.7
    """


def _add_configured_command(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(
        overrides: Overrides = None, multirun: Multirun = False, cfg: ShowConfig = None
    ) -> None:
        from iad_cli.cli.launch import launch

        launch(name, overrides or [], multirun, cfg)


for _name, _summary in CONFIGURED_COMMANDS.items():
    _add_configured_command(_name, _summary)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(help="Folders with runs in or under them.")],
    to: Annotated[Path | None, typer.Option(help="Where to write. Default: the first.")] = None,
) -> None:
    """Make the tables and figures from every results.csv under some folders.

    For a campaign's folder, report its people's times, and the methods that it compares.
    """
    if len(folders) == 1 and (folders[0] / "campaign.sqlite").is_file():
        return campaign.report_times(folders[0], to or folders[0])
    from iad_cli.cli.jobs import report_on

    return report_on(folders, to or folders[0])


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="It is made if it is new.")] = Path("iad-demo"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Try the annotators' page on generated pictures. It needs no files and downloads nothing."""
    from iad_cli.cli.demo import run_demo

    run_demo(folder, port, browser)


@app.command()
def inspect(
    overrides: Overrides = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Draw some images with their boxes into this .jpg or .png.")
    ] = None,
    errors: Annotated[
        bool, typer.Option("--errors", help="Rank its missing, loose, misnamed and doubled boxes.")
    ] = False,
    to: Annotated[Path, typer.Option(help="The folder for that ranking.")] = Path("label-errors"),
) -> None:
    """Describe a dataset, with warnings. With a detector, describe its proposals too."""
    from iad_cli.cli.inspection import inspect_data, inspect_errors

    if errors:
        inspect_errors(overrides or [], to, sheet)
    else:
        inspect_data(overrides or [], sheet)


@app.command()
def export(
    form: campaign.ExportFormat,
    to: Annotated[Path, typer.Option(help="A new file, or for voc and yolo a new folder.")],
    overrides: Overrides = None,
) -> None:
    """Write the ground truth at dataset.path in another format."""
    from iad_cli.cli import jobs

    jobs.export(overrides or [], form, to)


@app.command()
def cache(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[list|clear] [STAGE|KEY]... [cache_dir=DIR]", show_default=False),
    ] = None,
) -> None:
    """List or clear cached stage results: all, or those of some stages or keys."""
    from iad_cli.cli.cache_commands import run_cache_command

    run_cache_command(arguments or [])


app.add_typer(campaign.app, name="campaign")


def main() -> None:
    gc.set_threshold(50_000)  # at the default of 700, collecting takes a fifth of the start-up
    atexit.register(gc.freeze)  # skip the last garbage collection, which is slow
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # Windows redirects to a code page, such as cp1252
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="iad")
    except (IadError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
