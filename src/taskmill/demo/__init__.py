"""What `taskmill demo` runs: two handlers, and some texts to count."""
