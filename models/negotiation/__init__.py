"""The Negotiation model of Mayfield et al. 2012: sentences, their moves, and their sequences."""
