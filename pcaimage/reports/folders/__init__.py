"""Checks many results against their originals."""
