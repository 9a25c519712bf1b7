"""Estimates change rates and schedules revisits."""
