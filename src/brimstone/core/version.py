"""The package's version, which outputs record."""

VERSION = "0.3.0"
