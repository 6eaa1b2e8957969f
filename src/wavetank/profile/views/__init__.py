"""Profiles as text (`summary`), a page (`page`, with its `charts`) and a timeline (`perfetto`); `files` saves them."""
