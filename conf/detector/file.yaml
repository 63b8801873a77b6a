# Detections that were made elsewhere: set detector.path.
defaults:
  - /file_schema@_here_
