# For `iad campaign init`; docs/campaigns.md explains the keys.
defaults:
  - campaign_schema
  - _self_
  - detector: light
  - scenario: weak_fast
  - override detector: light # the weak one, until it is retrained

seed: 0
alpha: 0.7
verify_seconds: 1.8
