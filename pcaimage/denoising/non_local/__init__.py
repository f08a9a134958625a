"""The automatic method: PCA of each group of similar patches."""
