"""TensileLite's benchmark files. `document` parses one, and `problem_types`, `sizes` and `spaces` read its parts."""
