# An illustration, not a measurement of people: put in your own team's values.
defaults:
  - /annotator_schema@_here_

uncertainty: 0.05
draw_error: 0.04
time_spread: 0.4
action_switch_seconds: 1.0
class_switch_seconds: 0.5
