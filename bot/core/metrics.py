"""What /metrics shows. No label holds a room, a person or any text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.events = Counter("unbraid_events", "Matrix events read", registry=registry)
        self.commands = Counter("unbraid_commands", "Commands", ["command", "outcome"], registry=registry)
        self.posts = Counter("unbraid_posts", "Posts that left the outbox", ["outcome"], registry=registry)
        self.failures = Counter("unbraid_failures", "Outages and faults", ["part"], registry=registry)
        self.outbox = Gauge("unbraid_outbox_posts", "Posts that wait to be sent", registry=registry)
        self.windows = Gauge("unbraid_rooms_in_memory", "Rooms whose window is loaded", registry=registry)
        self.last_sync = Gauge(
            "unbraid_last_sync_timestamp_seconds", "When a sync was last stored", registry=registry
        )
        self.batch_seconds = Histogram("unbraid_batch_seconds", "Time to store one sync", registry=registry)
        self.command_seconds = Histogram(
            "unbraid_command_seconds", "Time to compose a reply", registry=registry
        )
