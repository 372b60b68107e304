"""Checking a program against the reference, and finding the fault when it fails."""
