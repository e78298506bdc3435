"""Train a design on a data set, with any Keras backend."""
