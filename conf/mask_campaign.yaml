# For `iad campaign init --masks`; docs/campaigns.md explains the keys.
defaults:
  - mask_campaign_schema
  - _self_
  - detector: strong

seed: 0
k_iou: 0.75
question_seconds: 2.0
draw_seconds: 80.0
search:
  round_clusters: 30
certify:
  precision: 0.9
  verify_rest: true
audit:
  size: 0
questions: [verify, review, draw]
