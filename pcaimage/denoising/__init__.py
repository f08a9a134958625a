"""Removes noise by principal component analysis."""
