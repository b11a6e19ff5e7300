"""Threading, Negotiation, summaries and measures. Knows text and time; no Matrix, SQL or asyncio."""

import os

# Unless this is set when it is first imported, ONNX Runtime stores a device id and reports to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
