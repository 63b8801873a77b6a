# `iad run --cfg job` prints every key; docs/commands.md explains them.
defaults:
  - settings_schema
  - _self_ # before the scenario, so that the scenario's values win
  - detector: weak
  - scenario: weak_fast
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

alpha: 0.7
seed: 0
folds: 10
verify_seconds: 1.8
strategies: paper

hydra:
  job:
    name: iad
  # Microseconds keep apart runs that start in one second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
