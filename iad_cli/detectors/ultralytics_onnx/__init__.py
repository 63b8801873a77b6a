"""A YOLO model that Ultralytics has exported to ONNX."""
