"""Reading and writing of annotations, detections and images."""
