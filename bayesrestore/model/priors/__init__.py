"""One prior a file. `catalogue` lists them by name."""
