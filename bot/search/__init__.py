"""Search, what is shown of its findings, the FAQ, and questions that were asked before."""
