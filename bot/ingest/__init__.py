"""The one way in: events become values, the policy decides what may be stored, and the recorder writes it."""
