import bag_forms as forms
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pf_localization.errors import LocalizationError
from pf_localization.replay.bag import SCAN, Bag
from pf_localization.replay.storage import salvage
from pf_localization.replay.storage.data_file import Channel
from pf_localization.simulator.drive import Scenario, simulate

TOPICS = ["/scan", "/odom", "/tf", "/tf_static"]
SINGLE_FILES = {
    "mcap": forms.bare_mcap,
    "mcap zstd": lambda e, f: forms.bare_mcap(e, f, "ZSTD", chunk_size=20_000),
    "mcap lz4": lambda e, f: forms.bare_mcap(e, f, "LZ4", chunk_size=20_000),
    "db3": lambda e, f: forms.ros2(e, f, "SQLITE3") / "bag.db3",
    "ros1": forms.ros1,
    "ros1 lz4": lambda e, f: forms.ros1(e, f, "LZ4", chunk_size=20_000),
    "ros1 active": forms.ros1_active,
}


@pytest.fixture(scope="module")
def events():
    return list(simulate("office", Scenario(duration=5, odometry_rate=10)))


@pytest.fixture(scope="module")
def files(events, tmp_path_factory):
    return {
        name: write(events, tmp_path_factory.mktemp("form")) for name, write in SINGLE_FILES.items()
    }


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", forms.FORMS)
def test_every_form_gives_every_message_in_order_and_is_left_untouched(events, tmp_path, form):
    path = forms.FORMS[form](events, tmp_path)
    before = snapshot(tmp_path)
    with Bag(path) as bag:
        read = list(bag.messages(TOPICS))
        window = list(bag.messages(["/scan"], forms.time_ns(2), forms.time_ns(3)))
        assert bool(bag.warnings()) == (form == "ros1 active")
    assert [time for _, time, _ in read] == [forms.time_ns(arrival) for _, arrival, _ in events]
    ranges = [[m.ranges for topic, _, m in each if topic == "/scan"] for each in (read, events)]
    np.testing.assert_array_equal(*ranges)
    assert len(window) == 10
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "zeros"])
@pytest.mark.parametrize("form", SINGLE_FILES)
def test_a_recording_that_is_cut_off_is_read_as_far_as_it_goes(events, files, tmp_path, form, tail):
    data = files[form].read_bytes()
    (tmp_path / "cut").write_bytes(data[: len(data) * 7 // 10] + tail)
    with Bag(tmp_path / "cut") as bag:
        times = [time for _, time, _ in bag.messages(["/scan"])]
        assert "ends early" in bag.warnings()[0]
    expected = [forms.time_ns(arrival) for topic, arrival, _ in events if topic == "/scan"]
    assert 0.5 < len(times) / len(expected) < 0.85
    assert times == expected[: len(times)]


@settings(max_examples=250)
@given(
    form=st.sampled_from(list(SINGLE_FILES)),
    position=st.integers(-600, 600) | st.integers(0, 130_000),
    garbage=st.binary(min_size=1, max_size=8),
    cut=st.booleans(),
)
def test_garbled_files_are_read_or_refused(files, tmp_path_factory, form, position, garbage, cut):
    data, path = files[form].read_bytes(), tmp_path_factory.getbasetemp() / "garbled"
    position %= len(data)
    path.write_bytes(data[:position] + garbage + (b"" if cut else data[position + len(garbage) :]))
    try:
        with Bag(path) as bag:
            assert sum(1 for _ in bag.messages(TOPICS)) <= 200
    except LocalizationError as error:
        assert "garbled" in str(error)


@pytest.mark.parametrize("form", ["mcap folder", "sqlite3 folder", "old bare db3", "split mcap"])
def test_healthy_ros2_files_need_no_salvage(events, tmp_path, monkeypatch, form):
    monkeypatch.delattr(salvage, "mcap_records")
    monkeypatch.delattr(salvage, "sqlite_records")
    with Bag(forms.FORMS[form](events, tmp_path)) as bag:
        assert len(list(bag.messages(TOPICS))) == len(events)


def test_a_chunk_that_fails_its_checksum_ends_the_file_with_a_warning(events, tmp_path):
    path = forms.bare_mcap(events, tmp_path, chunk_size=20_000)
    scans = [(time, scan) for topic, time, scan in events if topic == "/scan"]
    ranges = scans[30][1].ranges.tobytes()
    path.write_bytes(path.read_bytes().replace(ranges, bytes(len(ranges))))
    with Bag(path) as bag:
        times = [time for _, time, _ in bag.messages(["/scan"])]
        assert "damaged" in bag.warnings()[0]
    assert 20 < len(times) <= 30
    assert times == [forms.time_ns(time) for time, _ in scans[: len(times)]]


@pytest.mark.parametrize("error", [KeyError, TypeError, ValueError])
@pytest.mark.parametrize("form", ["mcap", "db3", "ros1"])
def test_a_programming_error_is_not_taken_for_damage(files, monkeypatch, form, error):
    def broken(*_):
        raise error

    monkeypatch.setattr(Channel, "normalized", broken)
    with pytest.raises(error) as raised:
        Bag(files[form])
    assert raised.type is error


def test_a_garbled_message_is_counted_and_the_rest_are_read(events, tmp_path):
    path = forms.ros2([*events, ("/scan", 1.0, forms.Raw(SCAN, b"\0\1\0\0junk"))], tmp_path)
    with Bag(path) as bag:
        assert len(list(bag.messages(TOPICS))) == len(events)
        assert bag.warnings() == ["1 messages on /scan could not be decoded"]


def test_missing_and_empty_parts_are_named(events, tmp_path):
    folder = forms.split(events, tmp_path, forms.bare_mcap)
    listed = [f"drive_{number}.mcap" for number in range(12)]
    (folder / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information: {{relative_file_paths: {listed}}}"
    )
    (folder / "drive_3.mcap").unlink()
    (folder / "drive_11.mcap").write_bytes(b"")
    with Bag(folder) as bag:
        missing, empty = bag.warnings()
    assert "drive_3.mcap" in missing and "drive_11.mcap" in empty


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.bag", "No such file"), ("notes.txt", "is not an MCAP"), ("", "holds no .mcap")],
)
def test_what_is_no_bag_is_refused(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(LocalizationError, match=f"{name}.*{cause}"):
        Bag(tmp_path / name)
