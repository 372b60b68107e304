"""Schedules for CPUs, in which one work-item keeps a core's vector registers busy."""
