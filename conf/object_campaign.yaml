# For `iad campaign init --objects`; docs/campaigns.md explains the keys.
defaults:
  - object_campaign_schema
  - _self_
  - detector: fewshot

seed: 0
alpha: 0.7
verify_seconds: 1.8
draw_seconds: 7
scan_seconds: 1.8
questions: [verify, adjust, review, click, draw]
