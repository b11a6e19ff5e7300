"""Two Synapses on loopback that federate with each other, and with nobody else."""

import json
import subprocess

from bot.cli.demo.processes import Synapse, free_port


class FederatingSynapse(Synapse):
    """Its database is on disk, so that it can be restarted."""

    def __init__(self, folder, own_port, other_port):
        folder.mkdir(parents=True)
        certificate, key = str(folder / "tls.crt"), str(folder / "tls.key")
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
        subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
        self.server_name = f"localhost:{own_port}"
        database = {"database": str(folder / "synapse.db")}
        super().__init__(
            folder,
            server_name=self.server_name,
            database={"name": "sqlite3", "args": database},
            tls_certificate_path=certificate,
            tls_private_key_path=key,
            federation_verify_certificates=False,
            ip_range_whitelist=["127.0.0.1"],
            federation_domain_whitelist=[self.server_name, f"localhost:{other_port}"],
            federation={"destination_min_retry_interval": "1s", "destination_max_retry_interval": "1s"},
            rc_federation={"sleep_limit": 10_000, "reject_limit": 10_000, "concurrent": 100},
        )
        file = folder / "homeserver.json"
        config = json.loads(file.read_text())
        listener = {"port": own_port, "tls": True, "resources": [{"names": ["federation"]}]}
        config["listeners"].append(config["listeners"][0] | listener)
        file.write_text(json.dumps(config))


def federating_pair(folder):
    first, second = free_port(), free_port()
    return FederatingSynapse(folder / "home", first, second), FederatingSynapse(
        folder / "remote", second, first
    )
