"""wavetank exec, on scripts that launch Triton kernels."""

import json
import subprocess
import sys

import pytest

from wavetank.triton.versions import RELEASE

KERNEL = """
import numpy as np, triton, triton.language as tl

@triton.jit
def squares(out):
    tl.store(out + tl.arange(0, 4), tl.arange(0, 4) * tl.arange(0, 4))
"""


def execute(folder, script, *options):
    (folder / "script.py").write_text(script)
    command = [sys.executable, "-m", "wavetank", "exec", *options, "--", sys.executable, "script.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_script_and_its_child_both_emulate(tmp_path):
    script = f"""
import importlib.util, multiprocessing, sys
assert importlib.util.find_spec("triton")
from wavetank.triton import tensor
{KERNEL}
def work():
    out = np.zeros(4, np.int32)
    print(squares[(1,)](tensor(out)).metadata.target.arch, out, flush=True)
    assert "torch" not in sys.modules or {RELEASE < (3, 8)}  # those import it themselves, to specialise arguments

if __name__ == "__main__":
    work()
    for method in ("spawn", "fork"):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
"""
    done = execute(tmp_path, script, "--target", "gfx1100")
    assert (done.stdout, done.stderr) == ("gfx1100 [0 1 4 9]\n" * 3, "")


def test_a_fault_is_the_scripts_exception(tmp_path):
    script = f"{KERNEL}\nimport wavetank.triton\nsquares[(1,)](wavetank.triton.tensor(np.zeros(4, np.int32)))"
    done = execute(tmp_path, script, "--target", "gfx1100", "--max-instructions", "2")
    assert done.returncode == 1
    assert "KernelFault" in done.stderr
    assert "limit of 2" in done.stderr


@pytest.mark.parametrize("imports", ["import torch, triton", "import triton, torch"])
def test_a_script_written_for_a_gpu(tmp_path, imports):
    pytest.importorskip("torch")
    script = f"""{imports}{KERNEL}
out = torch.zeros(4, dtype=torch.int32, device="cuda")
squares[(1,)](out)
torch.cuda.synchronize()
print(out.device, triton.runtime.driver.active.get_active_torch_device(), out.cpu().numpy())
"""
    done = execute(tmp_path, script, "--target", "gfx1100")
    assert (done.stdout, done.stderr) == ("cuda:0 cuda:0 [0 1 4 9]\n", "")


def test_a_finding_is_printed_once_and_gives_status_1(tmp_path):
    launch = "squares[(1,)](wavetank.triton.tensor(np.zeros(3, np.int32)))"
    done = execute(tmp_path, f"{KERNEL}\nimport wavetank.triton\n{launch}\n{launch}", "--target", "gfx1100", "--check")
    assert (done.returncode, done.stderr.count("wavetank: in squares: out-of-bounds")) == (1, 1)


def test_the_checks_reach_the_scripts_own_block_and_a_profile_says_that_it_does_not(tmp_path):
    script = f"""{KERNEL}
from wavetank.triton import emulate, tensor
with emulate("gfx1100"):
    squares[(1,)](tensor(np.zeros(3, np.int32)))
"""
    done = execute(tmp_path, script, "--target", "gfx1100", "--check", "--profile")
    assert done.returncode == 1 and "wavetank: in squares: out-of-bounds" in done.stderr
    assert "wavetank: nothing was profiled" in done.stderr


def test_a_check_counts_launches_and_reports_a_failure_that_the_script_hides(tmp_path):
    script = f"""{KERNEL}
import contextlib, wavetank, wavetank.triton
out = wavetank.triton.tensor(np.zeros(4, np.int32))
for grid in (1, 0, 1, 2**40):
    with contextlib.suppress(wavetank.Error):
        squares[(grid,)](out)
"""
    done = execute(tmp_path, script, "--target", "gfx1100", "--check")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "wavetank: checked 2 launches: 0 findings, 1 error")


def test_json_has_the_findings_and_the_profile(tmp_path):
    script = f"{KERNEL}\nimport wavetank.triton\nsquares[(1,)](wavetank.triton.tensor(np.zeros(3, np.int32)))\nprint(7)"
    done = execute(tmp_path, script, "--target", "gfx1100", "--check", "--profile", "--json")
    document = json.loads(done.stdout)
    assert [(each["kernel"], each["kind"]) for each in document["findings"]] == [("squares", "out-of-bounds")]
    assert [each["kernel"] for each in document["profiles"]] == ["squares"]
    assert (done.returncode, document["status"], done.stderr.splitlines()[-1]) == (1, 0, "7")


def test_a_finding_in_a_copied_script_names_the_copy(tmp_path):
    script = f"{KERNEL}\nimport wavetank.triton\nsquares[(1,)](wavetank.triton.tensor(np.zeros(3, np.int32)))"
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        (finding,) = json.loads(execute(folder, script, "--target", "gfx1100", "--check", "--json").stdout)["findings"]
        assert finding["stack"] == [f"{folder}/script.py:6"]
