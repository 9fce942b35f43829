"""Several solvers on the same problems, as one table and figures."""
