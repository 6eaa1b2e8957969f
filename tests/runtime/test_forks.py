"""A child can launch, whatever another thread was doing for wavetank as it was forked."""

import sys

import pytest
from runtime.building import output_of, python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it forks")

PROGRAM = """
import faulthandler, os, sys, threading, traceback
from runtime.building import from_file, zeros

def total():
    kernel.launch(zeros(1), out := zeros(1), grid=5, block=1, threads=1)
    return int(out[0])

def is_within(function):
    return any(frame.f_code.co_name == function for frame, _ in traceback.walk_stack(None))

def pause_once(frame, event, _):
    if event == "call" and {place}:
        sys.setprofile(None)
        is_there.set()
        is_forking.wait()

sys.unraisablehook = lambda failure: print(failure.exc_value, flush=True)  # as of a fork's hooks
kernel = from_file("threads.hip")["locked"]
is_there, is_forking = threading.Event(), threading.Event()
os.register_at_fork(before=is_forking.set)  # this runs before wavetank's hooks
sys.setswitchinterval(100)  # so the other thread goes on only if the fork waits for it
threading.setprofile(pause_once)
threading.Thread(target=total).start()
assert is_there.wait(200)
if not os.fork():
    faulthandler.dump_traceback_later(120, exit=True, file=sys.stdout)
    os._exit(total())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
PLACES = {
    "importing": 'frame.f_globals["__name__"] == "wavetank.engine.scheduler"',
    "loading": 'frame.f_code.co_qualname == "Image.__init__"',
    "placing an array": 'frame.f_code.co_name == "_new_slot"',
    "translating": 'frame.f_code.co_qualname == "CodeCache._restore"',
    "in LLVM": 'frame.f_code.co_qualname == "_LLVMLock.__exit__" and is_within("host")',
    "in a cached property": 'frame.f_back.f_code.co_qualname == "cached_property.__get__"',
}


@pytest.mark.parametrize("place", PLACES)
def test_a_child_can_launch(place):
    assert output_of(python(PROGRAM.format(place=PLACES[place]))) == "5\n"


def test_a_fork_does_not_wait_for_a_program_s_own_import(tmp_path):
    """As when a module that is being imported uses a pool, whose thread forks."""
    (tmp_path / "forking.py").write_text("""if True:
        import os, threading
        from wavetank.support import forks

        forks._LONGEST_WAIT_SECONDS = 1e9
        thread = threading.Thread(target=lambda: print(os.waitpid(os.fork() or os._exit(0), 0)[1]))
        thread.start()
        thread.join()""")
    assert output_of(python("import sys; sys.path.append(sys.argv[1]); import forking", tmp_path)) == "0\n"


def test_a_child_can_order_torch_s_work_though_another_thread_was_doing_so():
    program = """if True:
        import os, threading
        from wavetank.pytorch import ordering

        thread = threading.Thread(target=ordering.lock.acquire)
        thread.start()
        thread.join()
        if not os.fork():
            os._exit(not ordering.lock.acquire(blocking=False))
        print(os.wait()[1])"""
    assert output_of(python(program)) == "0\n"
