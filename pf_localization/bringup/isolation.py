"""Keeps simulations, bags and tests away from any real robot on the network."""

import os
from collections.abc import MutableMapping


def isolate(environment: MutableMapping[str, str], domain_id: int) -> dict[str, str]:
    """Confine ROS processes started with `environment` to this computer and to one domain.

    Returns:
        The variables that were set, which another terminal needs in order to join.
    """
    # Both name other computers, and both override the discovery range.
    environment.pop("ROS_STATIC_PEERS", None)
    environment.pop("ROS_DISCOVERY_SERVER", None)
    variables = {"ROS_DOMAIN_ID": str(domain_id)}
    if environment.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    else:
        variables["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    environment.update(variables)
    return variables


def spare_domain(preferred: int) -> int:
    """`preferred`, unless that is the user's own domain, where their robot is."""
    return preferred + 10 if os.environ.get("ROS_DOMAIN_ID") == str(preferred) else preferred
