from tests.client.servers import client, closed_url, dev, pauses, stub

__all__ = ["client", "closed_url", "dev", "pauses", "stub"]
