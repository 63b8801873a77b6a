# For `iad propagate` and `iad segment`; docs/propagation.md explains the keys.
defaults:
  - propagate_schema
  - shared
  - _self_
  - detector: strong
  - annotator: exact
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

k_iou: 0.75
question_seconds: 2.0
draw_seconds: 80.0
