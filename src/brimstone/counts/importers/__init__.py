"""Other programs' count tables, recognised and read as sites."""
