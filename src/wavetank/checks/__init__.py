"""The checks, and the findings that they give."""
