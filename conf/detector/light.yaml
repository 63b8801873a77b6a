# Refines the weak detector's boxes; trains in a minute on a CPU.
defaults:
  - /light_schema@_here_
  - _self_

name: light
