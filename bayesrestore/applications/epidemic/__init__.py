"""The reproduction number R(t) of an epidemic, from daily counts with reporting errors."""

from bayesrestore.applications.epidemic.estimate import Reproduction, estimate_reproduction

__all__ = ["Reproduction", "estimate_reproduction"]
