"""Searches over kernel weights and penalties that do each piece of work once."""
