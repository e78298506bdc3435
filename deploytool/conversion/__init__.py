"""From Keras to .tflite variants."""
