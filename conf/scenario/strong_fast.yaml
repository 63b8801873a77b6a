# @package _global_
defaults:
  - override /detector: strong

scenario: strong_fast
draw_seconds: 7.0 # extreme clicking
