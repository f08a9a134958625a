"""A page in memory, with its metadata. Importing this loads no NumPy, so `info` starts at once."""
