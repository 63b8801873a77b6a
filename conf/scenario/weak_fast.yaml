# @package _global_
defaults:
  - override /detector: weak

scenario: weak_fast
draw_seconds: 7.0 # extreme clicking
