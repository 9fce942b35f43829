"""One algorithm a file, each `init` and `step`, free of I/O. `catalogue` lists them by name."""
