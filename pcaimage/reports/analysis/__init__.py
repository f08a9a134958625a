"""The principal components of a picture, a folder of pictures or a table."""
