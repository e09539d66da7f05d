"""Text in, vectors out: local models on ONNX Runtime, and endpoints."""

import os

# ONNX Runtime and the hub's clients report to their makers unless told not to before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_XET_TELEMETRY_ENABLED", "0")
