"""One module for each file format; `files.catalogue` says what each must provide."""
