"""Runs NumPy code once on stand-ins, to get a kernel and the steps that replay the call around it."""
