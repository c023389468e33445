"""Numerical solvers. They take arrays and return arrays, and trust their callers' checks."""
