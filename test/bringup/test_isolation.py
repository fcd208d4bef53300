from pf_localization.bringup.isolation import isolate, spare_domain


def test_every_way_to_another_computer_is_closed():
    environment = {
        "ROS_DOMAIN_ID": "7",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_STATIC_PEERS": "robot.invalid",
        "ROS_DISCOVERY_SERVER": "robot.invalid:11811",
        "CYCLONEDDS_URI": "peers.xml",
        "FASTRTPS_DEFAULT_PROFILES_FILE": "peers.xml",
        "RMW_IMPLEMENTATION": "rmw_zenoh_cpp",
    }
    variables = isolate(environment, 87)
    assert environment == variables
    assert variables == {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_DOMAIN_ID": "87",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    }


def test_the_users_own_domain_is_never_chosen(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "86")
    assert spare_domain(86) != 86
    assert spare_domain(85) == 85


def test_humble_has_a_variable_of_its_own():
    assert isolate({"ROS_DISTRO": "humble"}, 87)["ROS_LOCALHOST_ONLY"] == "1"
