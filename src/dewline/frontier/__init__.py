"""URL queues, host scheduling, scope and link discovery."""
