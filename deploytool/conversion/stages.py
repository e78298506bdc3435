"""The files that the stages of a conversion hand each other, each in its own cache entry."""

MODEL = "model.tflite"
INTERFACE = "interface.json"
RANGES = "ranges.npy"
ARTIFACT = "artifact.json"
