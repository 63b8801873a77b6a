# For `iad plan plan.images=N`; docs/planning.md explains the keys.
defaults:
  - image_plan_schema
  - image_job
  - _self_

methods: [draw-all, pre-label, IAD]
