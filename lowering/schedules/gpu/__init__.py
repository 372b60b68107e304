"""Schedules in which a work-group multiplies matrices that it stages in local memory."""
