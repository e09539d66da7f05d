"""Text in, vectors out: local models on ONNX Runtime, and endpoints."""
