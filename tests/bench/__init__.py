"""Benchmarks. Each module here is one, named for its file, with a function measure(world)."""
