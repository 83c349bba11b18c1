"""What every layer builds on: pytrees, argument checks, exact sums and array kernels."""
