"""The stage that a server or a program has open. It is opened again once it has changed."""

from contextlib import ExitStack
from pathlib import Path

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.log.lock import sole_use
from iad_cli.campaign.log.store import current_stage, require_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher


class OpenStage:
    """Holds the campaign in `folder`, or raises the `refusal` if somebody else does."""

    def __init__(self, folder: Path, device: str, refusal: str) -> None:
        self.folder, self._device, self._refusal = folder, device, refusal
        self._locks, self._locked = ExitStack(), set[Path]()
        self._current, self._previous = ExitStack(), ExitStack()
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> bool:
        """Take in what others have logged, and tell whether the campaign was opened again."""
        self.campaign.catch_up()
        has_changed = (
            self.campaign.is_outdated or current_stage(self.folder) != self.campaign.folder
        )
        if has_changed:
            self._open()
        return has_changed

    def close(self) -> None:
        for stack in (self._previous, self._current, self._locks):
            stack.close()

    def _open(self) -> None:
        require_campaign(stage := current_stage(self.folder), to_change=True)
        if stage not in self._locked:
            self._locks.enter_context(sole_use(stage, self._refusal))
            self._locked.add(stage)
        with ExitStack() as stack:
            campaign = stack.enter_context(open_campaign(stage, self._device))
            campaign.job.make_ready()
            watch = ImageWatch(campaign)
            self.campaign, self.watch, self.dispatcher = (
                campaign,
                watch,
                Dispatcher(campaign, watch),
            )
            self._previous.close()  # the last one stays open, for requests that are under way
            self._previous, self._current = self._current, stack.pop_all()
