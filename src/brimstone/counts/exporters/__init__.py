"""Counts written as other programs' tables and tracks."""
