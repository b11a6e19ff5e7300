"""Chat commands. Each family is a module with a tuple `COMMANDS`; `registry` lists the families."""
