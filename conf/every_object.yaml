# For `iad every-object`; docs/every-object.md explains the keys.
defaults:
  - every_object_schema
  - image_job
  - _self_

methods: [draw-all, pre-label, pre-label best, editor, IAD, lower bound]
