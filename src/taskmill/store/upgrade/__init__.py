"""The one place that knows what earlier releases stored and sent.

`rows` turns each old row, plan or event into today's as it is read. `remnants` has the few things
that one row cannot tell, and which the engine therefore asks about where it meets them.
"""

from taskmill.store.upgrade.rows import body, dispatch, parents, plan

__all__ = ["body", "dispatch", "parents", "plan"]
