"""What `unbraid split` and `unbraid eval` print."""
