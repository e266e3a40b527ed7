import os
import sys

import pytest
from standins.ascend import wait_until

from pypto_op.errors import UserError
from pypto_op.host import claims

pytestmark = pytest.mark.slow

HOLD = """
import time
from pypto_op.host import claims
held = claims.claim(3)
print(bool(held), flush=True)
time.sleep(600)
"""

RACE = """
import os
from pypto_op.host import claims
for _ in range(3):
    os.fork()
for _ in range(100):
    while not (claim := claims.claim(0)):
        pass
    os.mkdir("inside")  # raises if somebody else is
    os.sched_yield()
    os.rmdir("inside")
    claim.release()
os.write(1, b"done ")
"""


def test_one_holder_for_each_chip(on_host):
    first, neighbour = claims.claim(3), claims.claim(4)
    assert first and neighbour
    assert claims.claim(3) is None
    assert (claims.holder(2), claims.holder(3)) == (None, os.getpid())
    first.release()
    assert (claims.holder(3), claims.holder(4)) == (None, os.getpid())
    neighbour.release()


def test_racing_processes_never_share(host):
    result = host.run(sys.executable, "-c", RACE)
    assert (result.stdout, result.stderr) == ("done " * 8, "")


def test_a_claim_dies_with_its_holder(on_host):
    with on_host.start(sys.executable, "-c", HOLD) as holder:
        try:
            assert holder.stdout.readline() == "True\n"
            assert claims.holder(3) == holder.pid
        finally:
            holder.kill()
    wait_until(lambda: claims.holder(3) is None)


def test_the_shared_directory_is_never_written_or_read(on_host, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    os.mkfifo(shared / "3")
    (shared / "chip-3.lock").symlink_to(tmp_path / "victim")
    os.environ["PYPTO_OP_CLAIMS"] = str(shared)
    claim = claims.claim(3)
    assert sorted(os.listdir(shared)) == ["3", "chip-3.lock"]
    for entry in shared.iterdir():
        entry.unlink()
    assert claims.claim(3) is None
    assert not (tmp_path / "victim").exists()
    claim.release()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_claims_hold_across_users(on_host, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir(0o555)
    os.environ["PYPTO_OP_CLAIMS"] = str(shared)
    claim = claims.claim(3)
    script = (
        "import os; from pypto_op.host import claims; os.setuid(65534); print(claims.claim(3), bool(claims.claim(4)))"
    )
    result = on_host.run(sys.executable, "-c", script, cwd=shared, PYPTO_OP_CLAIMS=".")
    claim.release()
    assert result.stdout == "None True\n"


def test_a_fifo_in_place_of_the_directory_is_refused(on_host, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    os.environ["PYPTO_OP_CLAIMS"] = str(tmp_path / "fifo")
    with pytest.raises(UserError, match="PYPTO_OP_CLAIMS"):
        claims.claim(0)
