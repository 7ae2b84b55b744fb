"""Adapters, poor qualities and read ends."""
