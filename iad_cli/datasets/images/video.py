"""Videos as folders of frames, which are decoded with PyAV."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor
from pathlib import Path
from typing import Annotated

from annotated_types import Interval
from PIL import Image

from iad_cli.core.clips import frame_name, is_video
from iad_cli.core.errors import some_of
from iad_cli.core.limits import MAX_IMAGE_PIXELS
from iad_cli.core.names import has_image_suffix, without_suffix
from iad_cli.core.progress import track
from iad_cli.datasets.images.files import tell_other_files
from iad_cli.storage.files import list_files, replace_folder

QUALITY = 95


@dataclass
class VideoSettings:
    fps: Annotated[float, Interval(gt=0, le=1000)] | None = 2
    """How many frames are taken from each second of a video. If unset, all are."""
    frames: bool = False
    """If true, the images in each folder are the frames of a clip, in the order of their names."""


def list_videos(source: Path) -> list[str]:
    """Return the videos at or under `source`, without those that belong to a phone's photo."""
    if source.is_file():
        return [source.name] * is_video(source.name)
    files = list_files(source)
    photos = {without_suffix(name).casefold() for name in files if has_image_suffix(name)}
    return [n for n in files if is_video(n) and n.rpartition(".")[0].casefold() not in photos]


def unpack(source: Path, to: Path, fps: float | None) -> list[str]:
    """Fill a folder with the frames of the videos at `source`, and with links to its photos.

    A video whose folder is there already is not read again. Return warnings.
    """
    videos, faults = list_videos(source), []
    home = source.resolve().parent if source.is_file() else source.resolve()
    for name in track(videos, "Reading videos"):
        if not (to / name).is_dir() and (fault := _write_frames(home / name, to / name, fps)):
            faults.append(f"{name} ({fault})")
    if source.is_file():
        return _fault_notes(faults)
    for name in filter(has_image_suffix, list_files(source)):
        link, is_ours = to / name, (home / name).is_relative_to(to.resolve())
        if not is_ours and (link.is_symlink() or not link.exists()):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(home / name)
    return _fault_notes(faults) + tell_other_files(source, used=videos)


def _fault_notes(faults: list[str]) -> list[str]:
    text = f"Videos that cannot be read to their end: {len(faults):,}. {some_of(faults)}."
    return [text] * bool(faults)


def _write_frames(video: Path, folder: Path, fps: float | None) -> str | None:
    """Write the frames that can be decoded, and return the reason if that is not all."""
    import av

    count, fault = 0, None
    with replace_folder(folder) as new:
        try:
            for milliseconds, image in read_frames(video, fps):
                image.save(new / frame_name(video.stem, milliseconds), quality=QUALITY)
                count += 1
        except (av.FFmpegError, ValueError, PermissionError) as error:
            fault = str(getattr(error, "strerror", None) or error).rstrip(".")
    if not count:
        folder.rmdir()
    if fault or not count:
        return f"{fault or 'it has no frame'}; frames taken: {count:,}"
    return None


def read_frames(video: Path, fps: float | None) -> Iterator[tuple[int, Image.Image]]:
    """Yield frames as a player shows them, each with its milliseconds from the start.

    They are chosen by their own timestamps, as a phone's frame rate varies.
    """
    import av

    # A file may be a playlist under another name, which must not make us read other files.
    with av.open(str(video), options={"protocol_whitelist": "file", "safe": "1"}) as container:
        if not container.streams.video or container.format.name in ("hls", "concat", "dash"):
            raise ValueError("it holds no video")
        stream = container.streams.best("video")
        stream = stream if isinstance(stream, av.VideoStream) else container.streams.video[0]
        start, last = None, (-1, -1)
        for number, frame in enumerate(container.decode(stream)):
            time = number / (stream.guessed_rate or 25) if frame.time is None else frame.time
            start = time if start is None else start
            milliseconds = round(1000 * (time - start))
            tick = floor((milliseconds + 0.5) * fps / 1000) if fps else milliseconds
            if tick <= last[0] or milliseconds <= last[1]:
                continue
            if frame.width * frame.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has more than the limit of {MAX_IMAGE_PIXELS:,} pixels")
            last, width = (tick, milliseconds), frame.width * (stream.sample_aspect_ratio or 1)
            image = frame.to_image(width=round(width), height=frame.height)
            yield milliseconds, image.rotate(frame.rotation, expand=True)
