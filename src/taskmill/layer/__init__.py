"""What builds the Lambda layer. It is in the package so that `taskmill init` can copy it."""
