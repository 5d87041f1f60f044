"""Limits: a type's or a key's concurrency, a type's rate, and its pause.

A task that cannot pass a limit leaves the index and waits in that limit's queue, so a backlog costs
a tick nothing. `arrive` puts it there, and `queue` lets tasks go as far as `slots`, `rate` and
a pause allow. `line` says whose turn it is, and `occasions` lists when a queue is served.
"""
