# torchvision's Faster R-CNN; training it wants a GPU.
defaults:
  - /fasterrcnn_schema@_here_
  - _self_

name: fasterrcnn
