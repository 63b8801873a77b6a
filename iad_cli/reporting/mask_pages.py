"""Self-contained HTML pages: the gallery of accepted masks, and the tree viewer."""

import heapq
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_image
from iad_cli.jobs.masks.search import Search, Verdict
from iad_cli.reporting.crops import outline, to_data_url
from iad_cli.reporting.propagation_runs import CERTIFIED, PROPAGATION
from iad_cli.simulation.pool import Pool
from iad_cli.storage.files import write_text

UNSEEN = {PROPAGATION: "propagated", CERTIFIED: "unasked"}
"""Each method's `source` value for a mask that nobody has seen."""
SIDE = 112
ANSWERS = {1: ("yes", "#00e676"), 0: ("no", "#ff3d00"), -1: ("not asked", "#ffea00")}
GALLERY_MASKS, GALLERY_PER_CLASS = 2000, 36
PICTURED_CLUSTERS, VIEWER_SAMPLES = 800, 8


class MaskPages:
    def __init__(self, pool: Pool, answers: Ints) -> None:
        """Take each mask's answer: 1 for yes, 0 for no, or -1 if it was not asked."""
        self.pool, self.answers = pool, answers
        self.files = locate_images(pool.images.names, pool.images.folder)

    def write_gallery(self, accepted: Ints, method: str, path: Path) -> None:
        """Show each class's masks from its highest score to its lowest, evenly spaced."""
        masks, sections = self.pool.masks, []
        accepted = accepted[np.argsort(-masks.scores[accepted], kind="stable")]
        labels = np.unique(masks.label[accepted])
        most = int(np.clip(GALLERY_MASKS // max(len(labels), 1), 1, GALLERY_PER_CLASS))
        for label in labels:
            rows = accepted[masks.label[accepted] == label]
            shown = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
            verified = np.count_nonzero(self.answers[rows] == 1)
            sections.append((self.pool.classes[label], len(rows), verified, shown.tolist()))
        cards = self._cards(mask for *_, shown in sections for mask in shown)
        values = {"sections": sections, "cards": cards, "method": method, "unseen": UNSEEN[method]}
        self._write("gallery.html", path, **values)

    def write_viewer(
        self,
        search: Search,
        accepted: Ints,
        path: Path,
        gallery: str | None,
        is_certified: bool = False,
    ) -> None:
        """Show every cluster that the search has reached. The largest have pictures.

        `is_certified` means that the run saved the certified method's masks, not the ones shown.
        """
        forest, nodes = search.forest, dict[int, Any]()
        kept = np.r_[0, np.isin(forest.order, accepted).cumsum()]
        queue = sorted((-forest.size[root], root) for root in forest.roots.values())
        while queue:
            _, node = heapq.heappop(queue)
            start, count = forest.start[node], VIEWER_SAMPLES * (len(nodes) < PICTURED_CLUSTERS)
            nodes[node] = _describe(search, node) | {
                "kept": int(kept[start + forest.size[node]] - kept[start]),
                "sample": search.sample(node, count).tolist() if count else [],
            }
            if nodes[node]["verdict"] == Verdict.SPLIT:
                nodes[node]["children"] = forest.children[node].tolist()
                for child in nodes[node]["children"]:
                    heapq.heappush(queue, (-forest.size[child], child))
        roots = [[self.pool.classes[c], forest.roots[c]] for c in self.pool.commonest_first()]
        cards = self._cards(mask for node in nodes.values() for mask in node["sample"])
        data = {"roots": roots, "nodes": nodes, "cards": cards, "rule": vars(search.settings)}
        values = {"accepted": len(accepted), "gallery": gallery, "is_certified": is_certified}
        self._write("tree.html", path, data=data, **values)

    def _cards(self, wanted: Iterable[int]) -> dict[int, dict[str, Any]]:
        pool, masks, cards = self.pool, self.pool.masks, {}
        in_order = sorted(set(wanted), key=masks.image.__getitem__)
        by_image = [(i, list(rows)) for i, rows in groupby(in_order, masks.image.__getitem__)]
        for index, rows in track(by_image, "Drawing masks"):
            image, size = None, pool.images.sizes[index]
            if pool.has_pixels and (file := self.files[index]):
                with suppress(IadError):
                    image = read_image(file, size)
            for row in rows:
                answer, colour = ANSWERS[self.answers[row]]
                counts = masks.counts[row] if pool.has_pixels else None
                cards[row] = {
                    "image": pool.images.names[index],
                    "score": f"{masks.scores[row]:.2f}",
                    "answer": answer,
                    "picture": counts and to_data_url(outline(image, counts, size, colour, SIDE)),
                }
        return cards

    def _write(self, template: str, path: Path, **values: object) -> None:
        loader = PackageLoader("iad_cli.reporting", "pages")
        page = Environment(loader=loader, autoescape=True).get_template(template)
        write_text(path, page.render(pool=self.pool, **values))


def _describe(search: Search, node: int) -> dict[str, Any]:
    decision = search.decisions.get(node)
    return {
        "size": int(search.forest.size[node]),
        "score": round(float(search.forest.score[node]), 3),
        "verdict": decision.verdict if decision else "not reached",
        "yes": decision.yes if decision else 0,
        "sampled": decision.sampled if decision else 0,
    }
