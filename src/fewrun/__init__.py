"""Answers about slow simulations from a few runs, with intervals."""
