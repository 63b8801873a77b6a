# For `iad propose`; docs/scaling.md explains the keys.
defaults:
  - propose_schema
  - shared
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
