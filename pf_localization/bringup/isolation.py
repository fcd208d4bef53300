"""Keeps simulations, bags and tests away from any real robot on the network."""

import os
from collections.abc import MutableMapping

DEFAULT_MIDDLEWARE = "rmw_fastrtps_cpp"  # every ROS 2 distribution comes with it
CONFINABLE = (DEFAULT_MIDDLEWARE, "rmw_cyclonedds_cpp")  # Zenoh ignores the discovery range
# Each can name other computers, and overrides the discovery range.
WAYS_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
)


def isolate(environment: MutableMapping[str, str], domain_id: int) -> dict[str, str]:
    """Confine ROS processes started with `environment` to this computer and to one domain.

    Returns:
        The variables that were set, which another terminal needs in order to join.
    """
    for name in WAYS_OUT:
        environment.pop(name, None)
    middleware = environment.get("RMW_IMPLEMENTATION", "")
    variables = {
        "RMW_IMPLEMENTATION": middleware if middleware in CONFINABLE else DEFAULT_MIDDLEWARE,
        "ROS_DOMAIN_ID": str(domain_id),
    }
    if environment.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    else:
        variables["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    environment.update(variables)
    return variables


def spare_domain(preferred: int) -> int:
    """`preferred`, unless that is the user's own domain, where their robot is."""
    return preferred + 10 if os.environ.get("ROS_DOMAIN_ID") == str(preferred) else preferred
