"""Google's benchmark_model on an Android phone, and its logs."""
