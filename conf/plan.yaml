# For `iad plan`; docs/planning.md explains the keys.
defaults:
  - plan_schema
  - shared
  - _self_ # before the scenario, so that the scenario's values win
  - detector: weak
  - annotator: exact
  - scenario: weak_fast
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

alpha: 0.7
folds: 5
verify_seconds: 1.8
strategies: all
plan:
  pairs: null
