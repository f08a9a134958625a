"""What every numba kernel builds on: the decorators, their disk cache, and SIMD vectors."""
