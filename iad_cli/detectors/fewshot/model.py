"""Training the few-shot network on annotated views, and running it on new ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from iad_cli.core.arrays import Floats
from iad_cli.detectors.fewshot import losses
from iad_cli.detectors.fewshot.encodings import Queries, View
from iad_cli.detectors.fewshot.examples import Example
from iad_cli.detectors.fewshot.muon import Muon
from iad_cli.detectors.fewshot.network import Maps, Network, Prediction, Sizes, find_peaks
from iad_cli.detectors.fewshot.stored import VERSION
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.storage.tensors import Tensors

BATCH = 4
MATRIX_RATE, CLASS_RATE, RATE = 0.02, 0.04, 0.005
"""Learning rates of the convolutions (Muon), the classifier of patches, and the rest (AdamW)."""
MAX_PEAKS, MIN_HEAT = 500, 0.04
"""The maximum number of heatmap peaks that are refined per view, and their minimum value."""


class FewShotModel:
    def __init__(self, network: Network, precision: str, device: str) -> None:
        self.device = pick_device(device)
        self.network = network.to(self.device)
        self._dtype = pick_dtype(self.device, precision)
        is_half = self._dtype == torch.bfloat16
        self._autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=is_half)

    @classmethod
    def untrained(
        cls, examples: Sequence[Example], sizes: Sizes, start: Tensors, precision: str, device: str
    ) -> "FewShotModel":
        """Return a model that knows no class, with those weights of `start` that fit its sizes.

        So another backbone gets a new first layer, and input statistics from the `examples`.
        """
        network = Network(sizes, VERSION)
        patches = np.stack([example.view.patches for example in examples[:40]])
        network.mean[:] = torch.from_numpy(patches.mean(axis=(0, 1, 2), dtype=np.float32))
        network.spread[:] = torch.from_numpy(patches.std(axis=(0, 1, 2), dtype=np.float32)) + 1e-3
        network.keep_classes([0])
        weights = network.state_dict()
        fitting = {k: torch.tensor(v) for k, v in start.items() if v.size == weights[k].numel()}
        network.load_state_dict(fitting, strict=False)
        network.keep_classes([-1] * sizes.classes)
        return cls(network, precision, device)

    @classmethod
    def from_tensors(cls, tensors: Tensors, precision: str, device: str) -> "FewShotModel":
        weights = {name: torch.tensor(array) for name, array in tensors.items()}
        network = Network(Sizes.of(weights), int(weights["version"]))
        network.load_state_dict(weights)
        return cls(network, precision, device)

    def to_tensors(self) -> Tensors:
        return {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}

    def train(self, examples: Sequence[Example], steps: int, rates: tuple[float, float]) -> None:
        """Train while the learning rates fall from `rates[0]` to `rates[1]` of their maximum."""
        named = dict(self.network.train().named_parameters())
        matrices = [named.pop(name) for name in list(named) if name.endswith("matrix")]
        classifier = [named.pop("region_classes.weight")]
        adam = partial(torch.optim.AdamW, betas=(0.9, 0.99), fused=True)
        optimisers = {
            MATRIX_RATE: Muon(matrices, momentum=0.9, weight_decay=0.05, dtype=self._dtype),
            CLASS_RATE: adam(classifier, weight_decay=0.005),
            RATE: adam(named.values(), weight_decay=0.05),
        }
        weights = torch.tensor([example.weight for example in examples])
        for step, share in enumerate(np.linspace(*rates, steps)):
            chosen = torch.multinomial(weights, min(BATCH, len(examples)))
            with self._autocast:
                loss = self._loss([examples[index] for index in chosen])
            loss.backward()
            for rate, optimiser in optimisers.items():
                optimiser.param_groups[0]["lr"] = rate * share * min(1, (step + 1) / 4)
                optimiser.step()
                optimiser.zero_grad()

    @torch.inference_mode()
    def find(self, view: View, queries: Queries | None) -> Findings:
        """Return a view's boxes, in fractions of its image."""
        with self._autocast:
            self.network.eval()
            maps = self._dense_maps([view])
            found = [self._find_densely(maps)]
            if queries:
                predicted = self._score_queries(maps, [queries])
                steady = np.ones(len(queries.boxes))
                found.append(_findings(predicted, queries.objectness, steady, is_query=True))
        return Findings.join(found).in_image(view.window)

    def _find_densely(self, maps: Maps) -> Findings:
        peaks, heat = find_peaks(maps, MAX_PEAKS)
        count = max(int((heat >= MIN_HEAT).sum()), 1)
        first, _ = self._refine(maps, peaks[:, :count])
        predicted, steadiness = self._refine(maps, first.boxes)
        return _findings(predicted, heat[0, :count].cpu().numpy(), steadiness, is_query=False)

    def _refine(self, maps: Maps, starts: Tensor) -> tuple[Prediction, Floats]:
        """Return the mean prediction for each crop and its mirror image, and the IoU of the two."""
        count = starts.shape[1]
        mirrors = torch.tensor([(1, 1), (-1, 1)], device=self.device).repeat_interleave(
            count, dim=0
        )
        predicted = self.network.refine(maps, starts.repeat(1, 2, 1), mirrors[None])
        boxes, fit, classes = (x.view(2, count, -1) for x in vars(predicted).values())
        mean = Prediction(*(x.mean(dim=0, keepdim=True) for x in (boxes, fit, classes)))
        return mean, losses.box_iou(boxes[0], boxes[1]).cpu().numpy()

    def _loss(self, examples: Sequence[Example]) -> Tensor:
        examples = sorted(examples, key=lambda example: example.queries is None)
        most = max(1, *(len(example.labels) for example in examples))
        labels = np.full((len(examples), most), -1)
        boxes, exact = (np.zeros((*labels.shape, 4), kind) for kind in (np.float32, bool))
        for row, example in enumerate(examples):
            exact[row, : len(example.labels)] = example.exact
            boxes[row, : len(example.labels)] = example.boxes
            labels[row, : len(example.labels)] = example.labels
        targets = losses.Targets(*map(self._tensor, (boxes, labels, exact)))

        maps = self._dense_maps([example.view for example in examples])
        starts = losses.training_boxes(maps, targets)
        mirrors = torch.ones_like(starts[..., :2])
        mirrors[..., 0] -= 2 * (torch.rand_like(starts[..., 0]) < 0.5)
        predicted = self.network.refine(maps, starts, mirrors)
        loss = losses.dense_loss(maps, targets) + 2 * losses.edge_loss(
            starts, predicted.boxes, targets
        )
        loss = loss + losses.score_loss(predicted, targets)
        if queries := [example.queries for example in examples if example.queries]:
            first = losses.Targets(*(column[: len(queries)] for column in vars(targets).values()))
            loss = loss + losses.score_loss(self._score_queries(maps, queries), first)
        return loss

    def _dense_maps(self, views: Sequence[View]) -> Maps:
        pixels, patches = [view.pixels for view in views], [view.patches for view in views]
        return self.network.dense_maps(self._tensor(pixels), self._tensor(patches))

    def _score_queries(self, maps: Maps, queries: Sequence[Queries]) -> Prediction:
        """Score the queries, which belong to the first views of the batch."""
        columns = zip(*(vars(found).values() for found in queries), strict=True)
        patches = maps.patches[: len(queries)]
        return self.network.score_queries(patches, *map(self._tensor, columns))

    def _tensor(self, arrays: np.ndarray | Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.asarray(arrays)).to(self.device)


def _findings(
    predicted: Prediction, strength: Floats, steadiness: Floats, is_query: bool
) -> Findings:
    columns = predicted.boxes, predicted.fit.sigmoid(), predicted.classes.softmax(dim=-1)
    boxes, fit, classes = (column[0].cpu().numpy() for column in columns)
    return Findings(boxes, fit, classes, strength, steadiness, np.full(len(boxes), is_query))
