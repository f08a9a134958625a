"""Rebuilds the weights in pcaimage/denoising/weights from a folder of clean photos."""
