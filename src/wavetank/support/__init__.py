"""Plumbing that knows nothing of GPUs.

`byte_range` reads users' files within `limits`, and `files` replaces them whole, by their `file_kinds`. `disk_cache`
keeps native code under a `source_digest`. `jobs` runs work on `pools` of local processes or a cluster, and `ulimits`
says which of the process's limits stopped something. `forks` keeps a child from inheriting another thread's locks.
"""
