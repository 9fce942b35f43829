"""A potential as a sum of terms g(Ax): what splitting and proximal methods work with."""
