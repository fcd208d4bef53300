import pytest
from library_runs import record


@pytest.fixture(scope="package")
def office():
    return record(duration=40)


@pytest.fixture(scope="package")
def twins():
    return record("twin_rooms", duration=15)
