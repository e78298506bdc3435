"""Ways to time a .tflite file on a device."""
