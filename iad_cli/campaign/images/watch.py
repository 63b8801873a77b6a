"""The watch on a campaign's images. One that cannot be shown waits, and the status names it."""

import asyncio
from contextlib import suppress
from time import monotonic

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.copies import CopyFinder
from iad_cli.campaign.images.decoding import Decoder, is_large
from iad_cli.campaign.spec.files import Survey
from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.errors import IadError
from iad_cli.datasets.images.reading import read_image
from iad_cli.engine.job import Items

PAUSE, REST = 3, 30
"""Between two looks at the folder lie this many seconds, and this many times what a look takes."""


class ImageWatch:
    """Finds a fault when an image comes up, and notices by itself when that has gone.

    Attributes:
        survey: The folder as it was at the last look.
        copies: The (K, 2) pairs of images that are copies, once they are known.
        decoder: The decoder of all the server's images.
    """

    def __init__(self, campaign: OpenCampaign) -> None:
        self.campaign, self.spec, self.survey = campaign, campaign.spec, Survey()
        self.copies: Ints | None = None
        self.decoder = Decoder()
        assert self.spec.items.images.folder
        self._folder = self.spec.items.images.folder
        self._faults: dict[str, str] = dict(campaign.store.unreadable())
        self._noted = dict(self._faults)
        self._showable: dict[int, Bools] = {}

    @property
    def has_faults(self) -> bool:
        return bool(self._faults) or self.is_away()

    def is_away(self) -> bool:
        return not self._folder.is_dir()

    def showable(self, items: Items) -> Bools:
        """Tell which of the job's items, or of its controls, have no known fault."""
        if id(items) not in self._showable:
            faulty = np.array([name in self._faults for name in items.images.names], dtype=bool)
            self._showable[id(items)] = ~faulty[items.image]
        return self._showable[id(items)]

    def is_there(self, item: int) -> bool:
        """Tell, without decoding it, whether an item's file is there and is the one it was."""
        items, row = self.spec.find(item)
        name = items.images.names[items.image[row]]
        if name not in self._faults and (fault := self._look(items, items.image[row], False)):
            self.report(item, fault)
        return name not in self._faults and not self.is_away()

    def can_read(self, item: int) -> bool:
        """Tell whether an item's file can be shown. A large one is not decoded for this."""
        items, row = self.spec.find(item)
        image = items.image[row]
        if fault := self._look(items, image, not is_large(items.images.file(image))):
            self.report(item, fault)
        return fault is None

    def report(self, item: int, fault: str) -> None:
        """Note that an item's picture cannot be shown. A folder that is away is not its fault."""
        items, row = self.spec.find(item)
        if not self.is_away():
            self._faults[items.images.names[items.image[row]]] = fault
            self._showable.clear()

    async def run(self) -> None:
        while True:
            began = monotonic()
            spec, faults = self.spec, set(self._faults)
            self.survey = await asyncio.to_thread(
                Survey.of, spec.items.images, spec.files, spec.labelled
            )
            for name in await asyncio.to_thread(self._repaired, faults):
                del self._faults[name]
                self._showable.clear()
            for _ in range(int(max(PAUSE, REST * (monotonic() - began)) * 4)):
                self._note()
                await asyncio.sleep(0.25)

    async def find_copies(self) -> None:
        """Look at the images that are new to the campaign, in at most half of one core's time."""
        finder = await asyncio.to_thread(CopyFinder, self.spec, self.campaign.folder)
        for image in finder.unseen():
            began, file = monotonic(), self.spec.items.images.file(image)
            with suppress(IadError):
                await asyncio.wrap_future(self.decoder.submit(file, finder.look_at, image))
            await asyncio.sleep(monotonic() - began)
        self.copies = await asyncio.to_thread(finder.pairs)

    def _note(self) -> None:
        """Store the faults for the status, which another process gives."""
        if self._noted != self._faults:
            with suppress(IadError):
                self.campaign.store.note_unreadable(self._faults)
                self._noted = dict(self._faults)

    def _repaired(self, names: set[str]) -> set[str]:
        for items in (self.spec.items, self.spec.controls) if names else ():
            for image, name in enumerate(items.images.names):
                if name in names and self._look(items, image, True):
                    names.remove(name)
        return names

    def _look(self, items: Items, image: int, decode: bool) -> str | None:
        path = self._folder / items.images.names[image]
        try:
            path.stat()
            if items is self.spec.items and self.spec.files.is_replaced(image, path):
                return f"{path} was replaced."
            if decode:
                size = items.images.sizes[image]
                if is_large(path):
                    self.decoder.submit(path, self.decoder.reduced, path, size, 1).result()
                else:  # at once, as an answer may be waiting for it
                    read_image(path, size)
        except OSError as error:
            return f"{path} cannot be opened: {error.strerror}."
        except IadError as error:
            return str(error)
        return None
