"""The `.pcai` codec: a picture's own PCA, then the plane coder on its score planes."""
