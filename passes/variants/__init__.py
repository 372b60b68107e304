"""IR that is like some given IR: to try a pattern on, or smaller and with the same fault."""
