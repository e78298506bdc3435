"""The part of conversion that needs TensorFlow. Only a child process, or a caller that has Keras loaded, imports it."""
