"""Checks that need no launch, and so cover every path."""
