# @package _global_
defaults:
  - override /detector: strong

scenario: strong_slow
draw_seconds: 25.5 # the classical interface
