"""The default DMR caller. docs/methods/dmr-model.md has its mathematics."""
