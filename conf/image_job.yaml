# What simulating an every-object job and planning one share.
defaults:
  - shared
  - _self_
  - detector: fewshot
  - annotator: exact
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

alpha: 0.7
verify_seconds: 1.8
draw_seconds: 7
scan_seconds: 1.8
