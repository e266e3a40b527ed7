"""Operators that start from the user's own golden or kernel."""
