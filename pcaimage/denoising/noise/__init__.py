"""Finds what noise a picture holds."""
