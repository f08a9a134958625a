"""Rebuilds the shipped models from a folder of photos; `python -m training --help` says how."""
