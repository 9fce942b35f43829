"""From a solver to maps: the chain driver, its summaries and diagnostics, automatic parameters."""
