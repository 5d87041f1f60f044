"""Sequences of writes that several roles need. Each is safe to repeat, and to stop anywhere."""
