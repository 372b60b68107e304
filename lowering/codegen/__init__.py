"""What schedules write kernel IR with."""
