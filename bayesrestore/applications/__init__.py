"""The inverse problems that are not image restoration, one subpackage a task."""
