"""What `compare` and `analyze` measure and draw. The only package that imports matplotlib."""
