"""The compiled loops of the denoiser. They check nothing: callers pass finite, padded planes."""
