# The paper's annotator: never wrong, and always as fast.
defaults:
  - /annotator_schema@_here_
