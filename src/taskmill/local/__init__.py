"""The stack on one machine: the ports without AWS, and the server behind `taskmill dev`."""
