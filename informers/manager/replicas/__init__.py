"""Share work among replicas through Leases: one leader, and shards. Start at `replica.py`."""
