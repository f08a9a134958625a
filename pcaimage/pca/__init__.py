"""Principal component analysis of tables, and the ways to make a table of a picture."""
