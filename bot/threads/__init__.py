"""What can be done to a thread and shown of it: access, corrections, summaries and statistics."""
