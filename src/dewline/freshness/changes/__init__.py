"""Distinguishes significant changes from noise."""
