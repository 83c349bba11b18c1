"""The package's version, read by the build and written into saved runs."""

__version__ = "0.1.0"
