"""What is sent unasked: digests, news of followed threads, and suggestions."""
