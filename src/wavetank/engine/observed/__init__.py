"""Launches that something watches. Extra handlers run before each ordinary one, so a plain launch pays nothing."""
