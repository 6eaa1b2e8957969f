"""The analyses and edits that several passes use."""
