"""Split Gibbs samplers (Vono, Dobigeon and Chainais, 2019) and their relatives."""
