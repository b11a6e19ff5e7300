"""The one way out: what a post says, who may read it, and the outbox."""
