"""Reading the manual, and writing the part of it that comes from --help."""
