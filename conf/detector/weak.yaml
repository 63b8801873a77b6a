# Learnt from the dataset's image-level labels alone.
defaults:
  - /weak_schema@_here_
  - _self_

name: weak
