"""The results published in the paper on dialogs."""

TITLE = "Learning Intelligent Dialogs for Bounding Box Annotation"
DATASET = "VOC2007-trainval"
VERIFY_SECONDS = 1.8

COLUMNS = (
    ("weak", 25.5, 0.7),
    ("weak", 25.5, 0.5),
    ("weak", 7.0, 0.7),
    ("weak", 7.0, 0.5),
    ("strong", 7.0, 0.7),
    ("strong", 7.0, 0.5),
)
"""Each column of Table 1 has a detector, a drawing time and an alpha."""

SECONDS = {
    "D": (25.50, 25.50, 7.00, 7.00, 7.00, 7.00),
    "V1D": (23.01, 17.30, 7.62, 6.05, 3.45, 2.50),
    "V2D": (23.79, 16.67, 8.92, 6.67, 3.48, 2.45),
    "V3D": (24.67, 16.38, 10.21, 7.32, 3.65, 2.48),
    "V*D": (42.29, 17.37, 31.82, 11.46, 8.83, 3.18),
    "IAD-Prob": (23.07, 12.64, 6.81, 5.86, 3.42, 2.73),
    "IAD-RL": (23.62, 16.30, 6.83, 5.89, 3.60, 2.66),
    "lower bound": (18.55, 10.23, 5.99, 4.66, 2.80, 2.19),
}

RETRAINING_SETTING = DATASET, 0.7, VERIFY_SECONDS, 7.0
RETRAINING = {"drawn_fraction": 0.44, "verified_iou": 0.83, "map_over_one_true": 0.98}
"""From section 5.3, which does not say whether it trains on one true box a pair or on all."""


def paper_seconds(
    dataset: str, detector: str, verify_seconds: float, draw_seconds: float, alpha: float
) -> dict[str, float]:
    """Return the paper's seconds for each strategy; nothing if it has no such column."""
    column = detector, draw_seconds, alpha
    if (dataset, verify_seconds) != (DATASET, VERIFY_SECONDS) or column not in COLUMNS:
        return {}
    return {strategy: row[COLUMNS.index(column)] for strategy, row in SECONDS.items()}
