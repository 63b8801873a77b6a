# A pretrained Hugging Face detector.
defaults:
  - /strong_schema@_here_
  - _self_

name: strong
