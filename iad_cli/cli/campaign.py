"""The `iad campaign` commands import their work late, as those in `app` do."""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from iad_cli.core.errors import IadError

app = typer.Typer(no_args_is_help=True, help="Have people annotate real images in a browser.")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The campaign's folder.")]
OfBoxes = Annotated[
    bool, typer.Option("--boxes", help="With --objects --masks: of the boxes, once masks began.")
]


def _stage(folder: Path, of_boxes: bool = False) -> Path:
    from iad_cli.campaign.log.store import current_stage

    return folder if of_boxes else current_stage(folder)


def _check_export_format(name: str) -> str:
    from iad_cli.datasets.formats.table import find_format

    try:
        find_format("format", name, "write")
    except IadError as error:
        raise typer.BadParameter(str(error)) from None
    return name


def _check_campaign_format(name: str) -> str:
    """Masks have the format png besides, and every campaign has its log."""
    return name if name in ("png", "log") else _check_export_format(name)


ExportFormat = Annotated[
    str,
    typer.Option(
        "--format",
        callback=_check_export_format,
        help="One of coco, roboflow, voc, yolo, csv, cvat, label-studio or a plug-in's.",
    ),
]


def _check_device(name: str) -> str:
    from iad_cli.experiments.settings import require_device

    require_device("--device", name)
    if name not in ("auto", "cpu"):
        from iad_cli.detectors.hardware import pick_device

        pick_device(name)
    return name


Device = Annotated[
    str,
    typer.Option(callback=_check_device, help="Where models run: auto, cpu, cuda, cuda:N or mps."),
]


def _file(summary: str) -> typer.models.OptionInfo:
    return typer.Option(help=summary, exists=True)


@app.command()
def init(
    folder: Folder,
    images: Annotated[Path | None, _file("A folder of photos and videos, or one video.")] = None,
    objects: Annotated[
        str | None, typer.Option(help="Such as cat,dog: box every object of these classes.")
    ] = None,
    existing: Annotated[
        Path | None, _file("Any dataset, whose boxes are kept and train the detector.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="With --existing: ask about its likeliest errors.")
    ] = False,
    frames: Annotated[
        bool, typer.Option("--frames", help="Each folder's images are the frames of a clip.")
    ] = False,
    labels: Annotated[
        Path | None,
        _file("Each image's classes, as in a CSV of image,class. For boxes, see --existing."),
    ] = None,
    classes: Annotated[
        str | None, typer.Option(help="Such as cat,dog: ask of each image which it has.")
    ] = None,
    detections: Annotated[
        Path | None, _file("Boxes or masks. Default: a built-in model's.")
    ] = None,
    controls: Annotated[Path | None, _file("Ground truth, to check the annotators with.")] = None,
    guide: Annotated[Path | None, _file("YAML with each class's description and examples.")] = None,
    masks: Annotated[
        bool, typer.Option("--masks", help="Make masks. With --objects, after the boxes.")
    ] = False,
    boxes: Annotated[
        Path | None, _file("With --masks: a campaign or a dataset, whose boxes get masks.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(help="Such as draw-all,editor,IAD: time people with each method.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Argument(help="Settings as key=value, such as alpha=0.5.")
    ] = None,
) -> None:
    """Make a campaign for a folder of images."""
    from iad_cli.api.campaign_options import CampaignOptions, init_campaign
    from iad_cli.campaign.spec.sources import parse_classes
    from iad_cli.cli import display

    flags = {"--objects": objects, "--classes": classes}
    every, some = (
        None if text is None else parse_classes(flag, text) for flag, text in flags.items()
    )
    methods = [name.strip() for name in compare.split(",")] if compare is not None else []
    options = CampaignOptions(
        images,
        every,
        some,
        masks,
        labels,
        detections,
        controls,
        guide,
        boxes,
        methods,
        existing,
        check,
        frames,
    )
    job, notes = init_campaign(folder, options, overrides or [])
    display.warn(notes)
    if job.existing:
        display.say(job.existing.describe(len(job.items)))
    items = (
        "Images"
        if options.is_of_objects
        else "Objects"
        if boxes
        else "Masks"
        if masks
        else "Image-class pairs"
    )
    count = len(job.items.classes if options.is_of_objects else set(job.items.label))
    display.say(
        f"Made {folder}. {items}: {len(job.items):,}. Classes: {count:,}."
        " `iad campaign serve` starts it."
    )


@app.command()
def add(folder: Folder, names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Add annotators or restart stopped ones, and print the links to go after the address."""
    from iad_cli.campaign.campaign import open_campaign
    from iad_cli.campaign.review import steps
    from iad_cli.campaign.web.links import link
    from iad_cli.core.names import has_image_suffix
    from iad_cli.datasets.images.files import list_images

    for name in names:
        if has_image_suffix(name) or (Path(name).is_dir() and list_images(Path(name))):
            raise IadError(
                f"`add` takes annotators' names, and {name} looks like photos. Put new ones in the"
                " campaign's folder of images, and run `iad campaign update`."
            )
    with open_campaign(_stage(folder)) as campaign:
        admitted = steps.admit(campaign, names)
    for name, (token, was_stopped) in admitted.items():
        if was_stopped:
            typer.echo(
                f"{name} was stopped, and can work again. Work that was taken out stays out."
            )
        typer.echo(f"{name}: {link(token)}")


@app.command()
def revoke(
    folder: Folder,
    name: Annotated[str, typer.Argument(help="The annotator.")],
    redo: Annotated[bool, typer.Option("--redo", help="Hand their work out again.")] = False,
) -> None:
    """Stop an annotator's link, also while the server runs."""
    from iad_cli.campaign.campaign import open_campaign
    from iad_cli.campaign.review import steps
    from iad_cli.cli import display

    with open_campaign(_stage(folder)) as campaign:
        step = steps.revoke(campaign, name, redo)
    display.say(f"The link of {name} has stopped. `iad campaign add` would give them a new one.")
    if step:
        gone = sum(change.before != change.after for change in step.changes)
        display.say(f"Annotations taken out: {gone:,}. The review page can undo that.")
        display.warn(["A certificate rested on them, and is withdrawn."] * bool(step.withdrawn))
    else:
        display.say(
            "They have no work to take out." if redo else "Their work stays; --redo takes it out."
        )


@app.command()
def update(
    folder: Folder,
    images: Annotated[Path | None, _file("Where the folder of images is now.")] = None,
    objects: Annotated[str | None, typer.Option(help="All the classes, with the new ones.")] = None,
    labels: Annotated[Path | None, _file("The classes of a labelled job's new photos.")] = None,
    boxes: Annotated[Path | None, _file("The boxes of a mask job's new photos.")] = None,
    guide: Annotated[Path | None, _file("Another guide to the classes.")] = None,
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Give up the images that cannot be shown.")
    ] = False,
    hours: Annotated[float | None, typer.Option(help="Another budget, in all.")] = None,
) -> None:
    """Take up a folder that has moved, its new photos, or a new class, also while serving."""
    from iad_cli.campaign.setup.update import Changes, update_campaign
    from iad_cli.campaign.spec.sources import parse_classes
    from iad_cli.cli import display

    classes = None if objects is None else parse_classes("--objects", objects)
    changes = Changes(images, classes, labels, guide, skip_lost, boxes, hours)
    display.tell(update_campaign(folder, changes))


@app.command()
def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Beyond loopback, only links work.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name to answer to, such as a proxy's.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Serve the annotators' page."""
    from iad_cli.campaign.web import server

    for name in allow_host or []:
        if "/" in name or name.count(":") == 1:
            raise IadError(f"--allow-host {name}: give the name alone, with no scheme or port.")
    server.serve(folder, host, port, allow_host or [], device, typer.echo)


@app.command()
def status(
    folder: Folder,
    json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    boxes: OfBoxes = False,
) -> None:
    """Show the progress, the times, each annotator's figures, and what needs you."""
    from iad_cli.campaign.campaign import read_campaign
    from iad_cli.campaign.review.status import survey_status
    from iad_cli.campaign.review.status_sheet import to_sheet
    from iad_cli.cli import display

    with read_campaign(_stage(folder, boxes)) as campaign:
        found = survey_status(campaign)
    if json:
        typer.echo(dumps(found, indent=2))  # escaped to ASCII, which every code page holds
    else:
        display.show_sheet(to_sheet(campaign.job, found))


@app.command()
def export(
    folder: Folder,
    form: Annotated[
        str,
        typer.Option(
            "--format",
            callback=_check_campaign_format,
            help="coco, roboflow (for RF-DETR), voc, yolo, csv, cvat or label-studio. For masks:"
            " coco, roboflow, yolo or png. Or log, for a table of all answers.",
        ),
    ],
    to: Annotated[
        Path, typer.Option(help="A new file, or for voc, yolo, png and --split a new folder.")
    ],
    split: Annotated[
        str | None,
        typer.Option(help="Such as 80,10,10: the images' shares of train, val and test."),
    ] = None,
    detector: Annotated[
        bool,
        typer.Option(
            help="With --objects: also write the detector. With --split it learns from train alone."
        ),
    ] = True,
    boxes: OfBoxes = False,
    device: Device = "auto",
) -> None:
    """Write the boxes or masks so far, also while the server runs."""
    from iad_cli.campaign.campaign import read_campaign
    from iad_cli.campaign.export.export import export_campaign
    from iad_cli.campaign.export.splits import parse_shares
    from iad_cli.cli import display

    shares = None if split is None else parse_shares(split)
    with read_campaign(_stage(folder, boxes), device) as campaign:
        display.tell(export_campaign(campaign, form, to, shares, detector))


def report_times(folder: Path, to: Path) -> None:
    from iad_cli.campaign.campaign import read_campaign
    from iad_cli.campaign.export.timing import timing_sheets
    from iad_cli.cli import display

    with read_campaign(folder) as campaign:
        sheets = timing_sheets(campaign)
    for name, sheet in sheets.items():
        sheet.write(to / name)
        display.show_sheet(sheet)
    display.say(f"Wrote the tables to {to}")
