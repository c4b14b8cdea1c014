"""Compiled loops over plain arrays. Nothing else imports numba.

Kernel files call into `intrinsics` and `cells` only, never into each other: `compiling` relies on that.
"""
