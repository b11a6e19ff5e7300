"""Threading, Negotiation, summaries and measures. Knows text and time; no Matrix, SQL or asyncio."""
