"""Profiles as text, pages and files."""
