"""An Ascend host in a temporary folder, which the product meets only through its environment."""

import importlib.util
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
SAMPLES = HERE / "npu-smi"
PTO_ISA_HEADERS = ("include/pto/pto-inst.hpp", "include/pto/comm/pto_comm_inst.hpp")

BUILD_CI = """\
import json, os, pathlib, sys, zipfile
pathlib.Path("called.json").write_text(json.dumps([sys.argv[1:], os.environ.get("ASCEND_HOME_PATH")]))
files = {
    "pypto/__init__.py": "",
    "pypto/lib/libtile_fwk_runtime.so": "",
    "pypto-0.2.1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: pypto\\nVersion: 0.2.1\\n",
    "pypto-0.2.1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    "pypto-0.2.1.dist-info/RECORD": "",
}
if os.environ.get("ASCEND_HOME_PATH"):
    files |= {"pypto/lib/libpypto_ctrl_server.a": "", "pypto/lib/libtilefwk_backend_server.so": ""}
os.makedirs("build_out", exist_ok=True)
with zipfile.ZipFile("build_out/pypto-0.2.1-py3-none-any.whl", "w") as wheel:
    for name, text in files.items():
        wheel.writestr(name, text)
"""


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def package(folder, name, version, source=""):
    write(folder / name / "__init__.py", source)
    write(folder / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")


def pto_isa(root):
    for header in PTO_ISA_HEADERS:
        write(root / header)
    return root


def checkout(folder, script=BUILD_CI):
    """A PyPTO checkout whose build, like the real one, leaves out the device's servers when CANN is not loaded."""
    return write(folder / "build_ci.py", script).parent


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Host:
    """Starts with no NPU and no CANN."""

    def __init__(self, root):
        self.root = root / "昇腾 host"
        self.prefix = self.root / "Ascend"
        self.site = self.root / "site"
        self.state = self.root / "device"
        for folder in (self.root / "bin", self.site, self.state):
            folder.mkdir(parents=True)
        ours = ("ASCEND_", "PTO_", "TILE_FWK_", "PYPTO_OP_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
            "HOME": str(self.root),
            "PATH": f"{self.root / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(self.site),
            "PYPTO_OP_CACHE": str(self.root / "cache"),
            "PYPTO_OP_CLAIMS": str(self.root),
            "STANDIN_DEVICE": str(self.state),
        }

    def program(self, name, body):
        return write(self.root / "bin" / name, f"#!/bin/bash\n{body}\n", 0o755)

    def npu_smi(self, sample, code=0, stream=1):
        self.npu_smi_prints((SAMPLES / f"{sample}.txt").read_text(), code, stream)

    def npu_smi_prints(self, text, code=0, stream=1):
        table = self.root / "table.txt"
        write(self.root / "table.draft", text).replace(table)
        self.program("npu-smi", f'[ "$*" = info ] || exit 9\ncat {shlex.quote(str(table))} >&{stream}\nexit {code}')

    def cann(self, version="9.0.0", ops=True, old_layout=False):
        """Install under ~/Ascend, and return what ASCEND_HOME_PATH becomes."""
        if old_layout:
            real, link = self.prefix / "ascend-toolkit" / version, self.prefix / "ascend-toolkit/latest"
            home, script = link, link.with_name("set_env.sh")
        else:
            real, link = self.prefix / f"cann-{version}", self.prefix / "cann"
            home, script = real, real / "set_env.sh"
        arch = real / f"{platform.machine()}-linux"
        info = f"innerversion=V100R001C25\ncompatible_version=[V100R001C15]\nversion={version}\n"
        write(arch / "ascend_toolkit_install.info", info)
        if ops:
            write(arch / "ascend_ops_install.info", info)
        if version >= "9":
            (real / "include").symlink_to(pto_isa(arch) / "include")
        for tool in ("bisheng", "ld.lld"):
            write(real / "bin" / tool, mode=0o755)
        write(self.prefix / "driver/version.info", "Version=25.5.1\n")
        link.unlink(missing_ok=True)
        link.symlink_to(real)
        write(
            script,
            f"echo loading CANN\nexport ASCEND_HOME_PATH={shlex.quote(str(home))}\n"
            'export PATH="$ASCEND_HOME_PATH/bin:$PATH"\n'
            'export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64:$LD_LIBRARY_PATH"\n'
            'export PYTHONPATH="$ASCEND_HOME_PATH/python/site-packages:$PYTHONPATH"\n',
        )
        return home

    def light_packages(self, torch="2.7.1+cpu", torch_npu="2.7.1.post4", pypto="0.2.0"):
        """Packages that import at once and can do nothing, for checks that run no kernel."""
        package(self.site, "torch", torch, "class npu:\n    device_count = staticmethod(lambda: 8)\n")
        package(self.site, "torch_npu", torch_npu)
        package(self.site, "pypto", pypto)

    def torch_npu(self):
        """The torch_npu that runs kernels, beside the real torch and pypto."""
        shutil.copytree(HERE / "torch_npu", self.site / "torch_npu")

    def future_pypto(self):
        """The real PyPTO, under a later number and without a function that the toolkit hooks."""
        real = importlib.util.find_spec("pypto")
        source = Path(real.origin).read_text()
        removal = "del frontend.parser.diagnostics.DiagnosticItem.render_to_console"
        package(self.site, "pypto", "9.9.0", f"{source}\n{removal}\n")
        for entry in Path(real.origin).parent.iterdir():
            if entry.name not in ("__init__.py", "__pycache__"):
                (self.site / "pypto" / entry.name).symlink_to(entry)

    def four_idle_chips(self, cache):
        """Devices 0 to 3 are the physical chips 2, 3, 4 and 6. `cache` must hold PyPTO's calculator."""
        self.env |= {"PYPTO_OP_CACHE": str(cache), "ASCEND_RT_VISIBLE_DEVICES": "2,3,4,6", "OMP_NUM_THREADS": "1"}
        self.npu_smi("a2_some_busy")
        self.cann()
        self.torch_npu()
        return self

    def break_device(self, device, fault):
        """See torch_npu/__init__.py for the faults."""
        write(self.state / f"fault-{device}", fault)

    def events(self):
        log = self.state / "events"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def start(self, *command, cwd=None, **env):
        return subprocess.Popen(
            list(map(str, command)),
            cwd=cwd or self.root,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, cwd=None, **env):
        with self.start(*command, cwd=cwd, **env) as process:
            try:
                streams = process.communicate(timeout=300)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, *streams)

    def pypto_op(self, *arguments, **env):
        return self.run(sys.executable, "-m", "pypto_op", *arguments, **env)
