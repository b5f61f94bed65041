"""A Ray head and a second node, each with one core and a loopback address.

It prints the head's address. A line of input kills the second node, and the end of input both.
"""

import sys

from ray.cluster_utils import Cluster

from quintaquark.distributed.connection import LOCAL, loopback_only

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": LOCAL["resources"]}
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}

with loopback_only():
    cluster = Cluster()
    cluster.add_node(**NODE, include_dashboard=False, _system_config=QUICK_TO_NOTICE)
    second = cluster.add_node(**NODE)
print(cluster.address, flush=True)
for _ in sys.stdin:
    cluster.remove_node(second, allow_graceful=False)
cluster.shutdown()
