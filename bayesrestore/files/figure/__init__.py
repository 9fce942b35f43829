"""figure.png. `views` picks what to show; `layout` draws it, in the process that `server` runs."""
