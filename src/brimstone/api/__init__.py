"""The public Python names, whose keywords come from the command line's options."""
