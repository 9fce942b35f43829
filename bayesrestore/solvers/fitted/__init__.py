"""Networks that are fitted during the run."""
