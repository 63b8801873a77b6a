# `iad run --cfg job` prints every key; docs/commands.md explains them.
defaults:
  - config_schema
  - shared
  - _self_ # before the scenario, so that the scenario's values win
  - detector: weak
  - annotator: exact
  - scenario: weak_fast
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

alpha: 0.7
folds: 10
verify_seconds: 1.8
strategies: paper
