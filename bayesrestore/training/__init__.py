"""Fitting the learned prior to clean images."""
