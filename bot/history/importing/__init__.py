"""History into SQL, from logs and from the homeserver. Importing twice adds nothing."""
