"""nox sessions onto pypto-op. What follows `--` goes to the command, as in `nox -s npu -- softmax --wait`.

nox exits with 1 on any failure. To tell a wrong result (1) from no verdict (2), call scripts/pypto-op itself.
"""

import sys
from pathlib import Path

import nox

COMMAND = Path(__file__).resolve().parent / "scripts" / "pypto-op"
THEIRS = set(nox.registry.get())  # the sessions of a noxfile that includes this one


def add_session(name: str, command: str, summary: str, default: bool = False) -> None:
    def run(session: nox.Session) -> None:
        session.run(sys.executable, str(COMMAND), command, *session.posargs, log=False, stderr=sys.stderr)

    run.__doc__ = summary
    free_name = f"pypto-{name}" if name in THEIRS else name
    # That script chooses the environment: on an NPU host it must be the one that has torch_npu.
    nox.session(name=free_name, python=False, default=default and not THEIRS)(run)


add_session("env", "doctor", "Say what this host has and lacks.")
add_session("chips", "chips", "Print the ids of idle chips.")
add_session("build", "build", "Install PyPTO, or build it from your checkout: -- --source DIR.")
add_session("npu", "npu", "Check the host, claim an idle chip and verify on it: -- [OP...].")
add_session("lint", "lint", "Find execution-constraint violations.", default=True)
add_session("verify", "verify", "Compare kernels with their goldens: -- [OP...].", default=True)
add_session("bench", "bench", "Verify, then time: -- OP.")
add_session("tune", "tune", "Search for the best verified block and tile sizes: -- OP.")
