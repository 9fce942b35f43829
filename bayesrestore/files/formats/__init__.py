"""One module for each file format. Each is imported only when its format is met."""
