"""What runs inside a handler's Lambda. It only begins, heartbeats, reports and wakes."""
