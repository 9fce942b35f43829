"""Many inputs and their result folders: finding, naming, skipping, publishing and scheduling."""
