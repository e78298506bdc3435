"""Read, rewrite and cut .tflite files, without TensorFlow."""
