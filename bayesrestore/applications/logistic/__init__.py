"""Sparse Bayesian logistic regression, on one table or on sites that never pool their rows."""

from bayesrestore.applications.logistic.fit import Regression, fit_logistic

__all__ = ["Regression", "fit_logistic"]
