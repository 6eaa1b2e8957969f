"""Files that version 1 of each format wrote for gather.hip. They must always open, so they are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
from cli.commands import wavetank

from wavetank.profile.loader import load

HERE = Path(__file__).parent
GATHERED = [1000 + 32 * item for item in range(32)]  # the offset is 1,000, and the row counts up from 0


def test_a_dump_of_version_1_replays(tmp_path):
    assert wavetank(f"run {HERE}/dump-1 -o {tmp_path} --json").json["changed"] == ["buffer2.bin"]
    assert np.fromfile(tmp_path / "buffer2.bin", np.int32).tolist() == GATHERED


def test_buffers_of_a_dump_may_share_a_page(tmp_path):
    """As ranges of registered host memory do. Here the output is moved to just after the table of rows."""
    dump = shutil.copytree(HERE / "dump-1", tmp_path / "dump")
    manifest = json.loads((dump / "dispatch.json").read_text())
    _, rows, out, _ = manifest["buffers"]
    out["address"] = rows["address"] + 64
    pointers = np.array([rows["address"], out["address"]], np.uint64).tobytes().hex()
    manifest["arguments"] = pointers + manifest["arguments"][len(pointers) :]
    (dump / "dispatch.json").write_text(json.dumps(manifest))
    wavetank(f"run {dump} -o {tmp_path}")
    assert np.fromfile(tmp_path / "buffer2.bin", np.int32).tolist() == GATHERED


def test_a_profile_of_version_1_opens(tmp_path):
    saved = HERE / "profile-1.json"
    profile = load(saved)
    text = str(profile)
    assert "gather on gfx942" in text and "1.39 us" in text and "2. uncoalesced" in text
    assert profile.load_lines == 32  # each lane's own
    assert "about the same" in wavetank(f"compare {saved} {saved} --fail-on spills,occupancy,time").output
    for name in ("page.html", "timeline.trace.json"):
        profile.save(tmp_path / name)
        assert "waiting for scalar loads" in (tmp_path / name).read_text("utf-8")
