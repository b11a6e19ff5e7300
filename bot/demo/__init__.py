"""A throwaway homeserver, scripted accounts and the real bot. The end-to-end tests use them too."""
