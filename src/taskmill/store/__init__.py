"""Records to rows and payloads to blobs. docs/architecture.md describes the table."""
