"""A job follows its folder: to another place, to new photos, and to another class."""

from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign, open_campaign, read_campaign
from iad_cli.campaign.export.export import Messages
from iad_cli.campaign.kinds.table import KINDS
from iad_cli.campaign.log.events import Update
from iad_cli.campaign.log.lock import UPDATING, sole_use
from iad_cli.campaign.log.store import BOXING, MASKS, require_campaign
from iad_cli.campaign.review import steps
from iad_cli.campaign.setup.create import given_boxes, open_images, with_place
from iad_cli.campaign.spec.files import KnownFiles, Survey, fingerprint, stamp
from iad_cli.campaign.spec.guide import read_guide
from iad_cli.campaign.spec.job_spec import seeded_order
from iad_cli.campaign.spec.settings import MaskCampaignSettings, ObjectCampaignSettings
from iad_cli.campaign.spec.sources import ImageFolder, Labels, every_pair
from iad_cli.core.errors import IadError, require, some_of
from iad_cli.core.ids import unique_ids
from iad_cli.core.names import class_key
from iad_cli.core.records import Images, Numbering, Pairs
from iad_cli.datasets.images.reading import read_image, read_size, same_shape
from iad_cli.datasets.load import DatasetSettings
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.job import Items
from iad_cli.jobs.objects.checking_job import CheckingJob
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.jobs.objects.unseen.goal import HourSettings


@dataclass(frozen=True)
class Changes:
    """What the owner asks for. With nothing, the job takes up its folder as it is now.

    Attributes:
        labels: The file with the classes of a labelled job's new photos.
        boxes: The dataset or campaign with the boxes that new photos get masks for.
        skip_lost: Whether the images that cannot be shown are given up.
        hours: Another budget, in all.
    """

    images: Path | None = None
    objects: list[str] | None = None
    labels: Path | None = None
    guide: Path | None = None
    skip_lost: bool = False
    boxes: Path | None = None
    hours: float | None = None


def update_campaign(folder: Path, changes: Changes) -> Messages:
    """Make all the changes, or none. A server that runs takes them up by itself."""
    require_campaign(folder, to_change=True)
    if not (masks := folder / MASKS).exists():
        return update_stage(folder, changes)
    if changes.objects or changes.boxes or changes.hours:
        raise IadError("Once its masks have begun, a campaign gains only photos.")
    is_boxing = (folder / BOXING).exists()
    told = update_stage(folder, changes)
    with open_campaign(folder) as boxes:
        if boxes.job.pending().any() and not is_boxing:
            with open_campaign(masks) as later:
                later.hand_links_to(boxes.store)
            (folder / BOXING).touch()
            told.notes.append("They get their boxes first, and the masks wait for that.")
        images = boxes.spec.items.images.folder
    update_stage(masks, replace(changes, images=images), adds_photos=False)
    return told


def update_stage(
    folder: Path, changes: Changes, device: str = "auto", adds_photos: bool = True
) -> Messages:
    refusal = f"{folder} is being updated already."
    with sole_use(folder, refusal, UPDATING), open_campaign(folder) as campaign:
        return _Update(campaign, changes, device).run(adds_photos)


class _Update:
    def __init__(self, campaign: OpenCampaign, changes: Changes, device: str) -> None:
        self.campaign, self.changes, self.told = campaign, changes, Messages()
        self.spec, self.job, self.device = campaign.spec, campaign.job, device
        folder = changes.images or self.spec.source or self.spec.items.images.folder
        if not (changes.images or (folder and folder.exists())):
            raise IadError(f"The images were in {folder}. Say where they are with --images FOLDER.")
        assert folder
        self.source = open_images(
            folder, campaign.folder, self.spec.settings, bool(self.spec.source)
        )
        self.spec = with_place(self.spec, campaign.folder, folder, self.source)

    def run(self, adds_photos: bool) -> Messages:
        campaign, old = self.campaign, self.spec
        self._add_classes()
        self._set_budget()
        missing, replaced, new = self._find_images()
        self._add_images(new if adds_photos else [])
        if self.changes.guide:
            self.spec = replace(
                self.spec, guide=read_guide(self.changes.guide, self.spec.items.classes)
            )
            self.told.notes.append(f"Classes in the guide: {len(self.spec.guide):,}.")
        left_out = sorted(set(self.source.files) - set(self.spec.items.images.names))
        self.spec = replace(self.spec, files=replace(self.spec.files, left_out=left_out))

        with campaign.store.transaction():
            campaign.catch_up()  # the server waits from here on
            campaign.store.replace_spec(self.spec)
            has_new_class = len(self.spec.items.classes) > len(old.items.classes)
            self._withdraw_labels(has_new_class, len(self.spec.items) > len(old.items))
            if has_new_class:
                campaign.record(steps.add_classes(self.job, len(old.items.classes)))
            self._ask_again(replaced)
            self._give_up(missing)
            campaign.store.note_unreadable({})
            campaign.record(Update())
        if isinstance(self.job, ObjectJob) and self.spec.items.classes != old.items.classes:
            self.job.store.reload()
            # The detector is refitted, and labels no image until then.
            self.job.store.update(images=0, boxes=0, audit=None, to_label=np.zeros(0, dtype=int))
        self.told.warnings += self.source.notes
        return self.told if self.told.notes else replace(self.told, notes=["Nothing has changed."])

    def _set_budget(self) -> None:
        if (hours := self.changes.hours) is None:
            return
        settings = self.spec.settings
        if not (isinstance(settings, ObjectCampaignSettings) and settings.budget.hours):
            raise IadError(
                "--hours is for a campaign that was made with --objects and budget.hours."
            )
        require(0 < hours < inf, "--hours", hours, "a finite number above 0")
        self.spec = replace(self.spec, settings=replace(settings, budget=HourSettings(hours)))
        self.told.notes.append(f"The budget is {hours:g} hours now, in all.")

    def _withdraw_labels(self, has_new_class: bool, has_new_images: bool) -> None:
        """The detector's labels lack a new class, and a larger budget can do better than them."""
        if not isinstance(self.job, ObjectJob):
            return
        delivery, annotations = self.job.delivery, self.campaign.annotations
        seconds = 3600 * self.changes.hours if self.changes.hours else delivery.goal.seconds
        is_larger, unseen = seconds > delivery.goal.seconds, annotations.unseen.sum()
        if delivery.is_spent and not is_larger:
            if has_new_class:
                raise IadError("The budget is spent. A new class needs a larger one, with --hours.")
            if has_new_images:
                self.told.warnings.append("The budget is spent. They wait for --hours to raise it.")
            return
        withdrawals = []
        if has_new_class and delivery.delivered:
            withdrawals = [delivery.withdraw(delivery.delivered)]
        elif is_larger or (has_new_images and delivery.goal.has_budget):
            withdrawals = delivery.reconsider(seconds)
        if withdrawals:
            self.campaign.is_outdated = True  # or the old job would deliver them again
            self.campaign.record(*withdrawals)
        if lost := unseen - annotations.unseen.sum():
            self.told.notes.append(f"Images that lose the detector's labels, for now: {lost:,}.")

    def _add_classes(self) -> None:
        if (listed := self.changes.objects) is None:
            return
        spec, keys = self.spec, set(map(class_key, listed))
        if not self.job.whole_images:
            raise IadError("Only a campaign that was made with --objects can gain a class.")
        if isinstance(self.job, CheckingJob) and self.job.is_checking:
            raise IadError("A class can be added once the check of the existing labels is over.")
        if lacking := [name for name in spec.items.classes if class_key(name) not in keys]:
            raise IadError(
                f"--objects lacks {some_of(lacking)}. List all the classes: none can go."
            )
        if new := [name for name in listed if class_key(name) not in spec.labels]:
            self.spec = replace(
                spec, items=replace(spec.items, classes=[*spec.items.classes, *new])
            )
            again = self.campaign.annotations.completed
            again[spec.existing.images] = True
            self.told.notes.append(
                f"New classes: {some_of(new)}. Finished images to be asked about them:"
                f" {again.sum():,}."
            )

    def _find_images(self) -> tuple[list[int], list[int], list[str]]:
        """Find each image by its content, under any name. Return those lost, replaced and new."""
        spec, folder = self.spec, self.source.folder
        images = replace(spec.items.images, folder=folder, names=list(spec.items.images.names))
        survey = Survey.of(images, replace(spec.files, left_out=[]), labelled=False)
        unclaimed = [*survey.new, *(images.names[i] for i in survey.replaced)]
        lost = sorted([*survey.missing, *survey.replaced])
        by_content: dict[int, list[str]] = {}
        for name in unclaimed if lost else ():
            by_content.setdefault(fingerprint(folder / name), []).append(name)
        renamed = {}
        for image in lost:
            if same := by_content.get(int(spec.files.fingerprints[image])):
                renamed[image] = same.pop(0)
        taken = set(renamed.values())
        replaced = [i for i in survey.replaced if i not in renamed and images.names[i] not in taken]
        missing = [i for i in lost if i not in renamed and i not in replaced]
        if len(missing) + len(replaced) == len(images.names):
            raise IadError(
                f"{folder} holds none of the campaign's images, such as {images.names[0]}."
            )

        new_names = {images.names[image]: name for image, name in renamed.items()}
        for image, name in renamed.items():
            images.names[image] = name
        named = [new_names.get(name, name) for name in spec.controls.images.names]
        self.spec = replace(
            spec,
            items=replace(spec.items, images=self._measured(images, replaced)),
            controls=replace(
                spec.controls, images=replace(spec.controls.images, names=named, folder=folder)
            ),
            files=self._noted(images, set(missing)),
        )
        if folder != spec.items.images.folder:
            self.told.notes.append(f"The images are in {folder} now.")
        if renamed:
            self.told.notes.append(f"Images found under another name: {len(renamed):,}.")
        return missing, replaced, sorted(set(unclaimed) - set(images.names))

    def _measured(self, images: Images, replaced: list[int]) -> Images:
        if replaced and self.job.has_masks:
            names = some_of(images.names[image] for image in replaced)
            raise IadError(f"The masks were made for other files than {names}. Put those back.")
        sizes = images.sizes.copy()
        for image in replaced:
            size = read_size(self.source.folder / images.names[image])
            sizes[image] = sizes[image] if same_shape(size, sizes[image]) else size
        return replace(images, sizes=sizes)

    def _noted(self, images: Images, missing: set[int]) -> KnownFiles:
        known = self.spec.files
        fingerprints, stamps = known.fingerprints.copy(), known.stamps.copy()
        for image, name in enumerate(images.names):
            path = self.source.folder / name
            if image not in missing and stamp(path) != tuple(stamps[image]):
                fingerprints[image], stamps[image] = fingerprint(path), stamp(path)
        return replace(known, fingerprints=fingerprints, stamps=stamps)

    def _add_images(self, names: list[str]) -> None:
        spec = self.spec
        if self.changes.labels and not (spec.labelled and not self._has_boxes):
            raise IadError(
                "--labels is for the new photos of a campaign that was made with labels."
            )
        if self.changes.boxes and not self._has_boxes:
            raise IadError(
                "--boxes is for the new photos of a campaign that was made with --boxes."
            )
        if not (labels := self._labels_of(names)):
            return
        pairs = labels.pairs
        old, new, count = spec.items.images, pairs.images, len(spec.items.images.names)
        images = Images([*old.names, *new.names], np.vstack([old.sizes, new.sizes]), old.folder)
        running = replace(spec, settings=replace(spec.settings, device=self.device))
        made = KINDS[spec.kind].add_images(
            running, labels, self.campaign.folder, self.told.warnings
        )
        image = np.r_[spec.items.image, made.items.image + count]
        label = np.r_[spec.items.label, made.items.label]
        boxes = len(spec.items) if self._has_boxes else len(spec.existing.objects.image)
        ids = spec.ids.take(range(count), range(boxes))
        objects = ids.objects
        if objects and self._has_boxes:
            objects = list(unique_ids(objects + labels.ids.objects, len(image)))
        ids = replace(ids, images=ids.images and ids.images + labels.ids.images, objects=objects)
        known, added = spec.files, KnownFiles.of(new, [])
        self.spec = replace(
            spec,
            items=Items(images, spec.items.classes, image, label),
            counts=[*spec.counts, *made.counts],
            arrays=made.arrays,
            ids=ids,
            image_order=np.r_[
                spec.image_order, seeded_order(new.names, spec.settings.seed) + count
            ],
            files=KnownFiles(
                np.r_[known.fingerprints, added.fingerprints],
                np.r_[known.stamps, added.stamps],
                None,
            ),
        )
        self.told.notes.append(f"New images: {len(new.names):,}.")

    @property
    def _has_boxes(self) -> bool:
        return self.job.has_masks and "boxes" in self.spec.arrays

    def _labels_of(self, names: list[str]) -> Labels | None:
        """Return the usable ones of some new files, with the classes or the boxes to ask about."""
        spec, given = self.spec, self.changes.labels or self.changes.boxes
        unseen = set() if spec.files.left_out is None else set(names) - set(spec.files.left_out)
        if how := self._why_not_added():
            if unseen:
                self.told.warnings.append(f"New photos that are not added: {len(unseen):,}. {how}")
            return None
        if not names:
            return None
        source = ImageFolder(self.source.folder, names)
        if not given:
            source.notes = self.source.notes
            images, _ = source.find(Images(names, np.zeros((len(names), 2))), source.folder)
            pairs = every_pair(images, spec.items.classes)
            return Labels(pairs, Numbering()) if images.names else None
        # Its notes are dropped, as the file may well name the old images too.
        if not isinstance(settings := spec.settings, MaskCampaignSettings) or not self._has_boxes:
            found = source.with_labels(DatasetSettings(str(given)))
        elif given == self.campaign.folder.parent and not self._any_boxed(given, names):
            return None
        else:
            found = given_boxes(source, replace(settings, dataset=DatasetSettings(str(given))))
        if rest := len(unseen - set(found.pairs.images.names)):
            self.told.warnings.append(f"New photos with no label, or unusable, left out: {rest:,}.")
        return self._with_own_classes(found, given)

    def _why_not_added(self) -> str | None:
        if self.job.needs_submission:
            return (
                "Label propagation follows trees that are fixed. They need a campaign of their own."
            )
        if self._has_boxes:
            return None if self.changes.boxes else "Give their boxes with --boxes FROM."
        if self.spec.labelled and not self.changes.labels:
            return "Give their classes with --labels FILE."
        return None

    @staticmethod
    def _any_boxed(folder: Path, names: list[str]) -> bool:
        with read_campaign(folder) as boxes:
            items = boxes.annotations.rows(*KEPT)["item"]
            items = items[boxes.annotations.ended_as("finished")[items]]
            return not set(names).isdisjoint(map(boxes.job.items.name, np.unique(items).tolist()))

    def _with_own_classes(self, found: Labels, path: Path) -> Labels:
        pairs, objects, classes = found.pairs, found.objects, self.spec.items.classes
        labels = np.array([self.spec.labels.get(class_key(name), -1) for name in pairs.classes])
        if unknown := [pairs.classes[c] for c in np.unique(pairs.label) if labels[c] < 0]:
            raise IadError(f"{path} has classes that the campaign lacks: {some_of(unknown)}.")
        keys = np.sort(pairs.image * len(classes) + labels[pairs.label])
        pairs = Pairs(pairs.images, classes, *np.divmod(keys, len(classes)))
        objects = None if objects is None else replace(objects, label=labels[objects.label])
        return replace(found, pairs=pairs, objects=objects)

    def _ask_again(self, replaced: list[int]) -> None:
        campaign = self.campaign
        items = np.flatnonzero(
            np.isin(self.job.items.image, replaced)
            & (campaign.annotations.begun | campaign.annotations.finished)
        )
        if len(items):
            campaign.record(steps.send_back(self.job, items.tolist()))
        if replaced:
            self.told.notes.append(
                f"Images whose files were replaced: {len(replaced):,}. Any work on them is taken"
                " out and asked for again; the review page can undo that."
            )

    def _give_up(self, missing: list[int]) -> None:
        campaign, images = self.campaign, self.spec.items.images
        if not self.changes.skip_lost:
            if missing:
                self.told.warnings.append(
                    f"Images that are missing: {len(missing):,}"
                    f" ({some_of(images.names[i] for i in missing)})."
                    " They wait, unless --skip-lost gives them up."
                )
            return
        unreadable = campaign.store.unreadable()
        lost = [
            *missing,
            *(i for i, name in enumerate(images.names) if name in unreadable and _fails(images, i)),
        ]
        count, is_lost = 0, np.isin(campaign.job.items.image, lost)
        while len(items := np.flatnonzero(is_lost & self.job.pending())):
            campaign.record(steps.leave_out(self.job, items.tolist()))
            count += len(items)
        self.told.notes.append(f"Skipped, as their images cannot be shown: {count:,}.")


def _fails(images: Images, image: int) -> bool:
    assert images.folder
    try:
        read_image(images.folder / images.names[image], images.sizes[image])
    except IadError:
        return True
    return False
