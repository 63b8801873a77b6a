"""The kinds of job, by their stored names."""

from iad_cli.campaign.kinds.kind import Kind
from iad_cli.campaign.kinds.masks import MaskKind
from iad_cli.campaign.kinds.objects import ObjectKind
from iad_cli.campaign.kinds.pairs import PairKind

KINDS: dict[str, Kind] = {"objects": ObjectKind(), "boxes": PairKind(), "masks": MaskKind()}
