"""Corrections: what takes a tile from its PCA picture, or from nothing, to within a bound."""
