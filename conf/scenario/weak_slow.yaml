# @package _global_
defaults:
  - override /detector: weak

scenario: weak_slow
draw_seconds: 25.5 # the classical interface
