# For `iad retrain` and `iad train-detector`; docs/retraining.md explains the keys.
defaults:
  - retrain_schema
  - shared
  - _self_
  - detector: light
  - annotator: exact
  - scenario: weak_fast
  - override detector: light # whatever the scenario says: it starts as the weak one
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

alpha: 0.7
verify_seconds: 1.8
