"""Install the pinned tools into .tools/, a Python virtual environment.

    python3 scripts/tools.py GROUP...    install what is missing or out of date
    python3 scripts/tools.py --lock      pin the Python packages' dependencies again (needs uv)

Every program ends up in .tools/bin. Only the standard library is needed to start.
"""

import argparse
import hashlib
import platform
import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

SCRIPT = Path(__file__).resolve()
CONSTRAINTS = SCRIPT.with_name("constraints.txt")
TOOLS = SCRIPT.parent.parent / ".tools"
BIN = TOOLS / "bin"
OLDEST_PYTHON = (3, 10)
SAM_CLI = "aws-sam-cli==1.170.0"
EMULATOR = "AWS's Lambda Runtime Interface Emulator"


@dataclass(frozen=True)
class Group:
    """PyPI requirements, and conda-forge packages with the programs to take from each."""

    pypi: list[str]
    conda: dict[str, list[str]] = field(default_factory=dict)
    # The oldest supported versions of some of them. Each program's name gets the prefix `oldest-`.
    oldest: dict[str, list[str]] = field(default_factory=dict)


GROUPS = {
    "cluster": Group(
        pypi=["py-rattler==0.30.0", "cryptography", "PyYAML"],
        conda={
            "etcd==3.4.16": ["etcd"],
            "kubernetes-server==1.34.3": ["kube-apiserver", "kube-controller-manager"],
            "kubernetes-client==1.34.3": ["kubectl"],
        },
    ),
    "test": Group(
        pypi=[
            SAM_CLI,
            "cargo-lambda==1.9.2",
            "moto[server]==5.2.7",
            "mypy==2.5.0",
            "pytest==9.2.0",
            "pytest-xdist==3.8.0",
            "ruff==0.17.8",
            "types-PyYAML",
        ],
        conda={
            "actionlint==1.7.12": ["actionlint"],
            "cargo-deny==0.19.0": ["cargo-deny"],
            "cosign==3.0.4": ["cosign"],
            "crane==0.21.6": ["crane"],
            "kubernetes-helm==4.2.0": ["helm"],
            "kyverno-cli==1.17.1": ["kyverno"],
            "opa==1.17.0": ["opa"],
            "prometheus==2.34.0": ["prometheus"],
            "shellcheck==0.11.0": ["shellcheck"],
        },
        oldest={"kubernetes-server==1.30.3": ["kube-apiserver"]},
    ),
    "bench": Group(pypi=["awslambdaric==4.2.3"]),
}


class ToolError(Exception):
    """A tool cannot be installed. The message names it."""


def this_platform() -> str:
    return f"{platform.system()} {platform.machine()}"


def once(name: str, version: str, install: Callable[[], None]) -> None:
    """Run `install` unless this version of `name` was installed to the end before."""
    stamp = TOOLS / "installed" / name
    if stamp.exists() and stamp.read_text() == version:
        return
    install()
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(version)


def announce(what: str) -> None:
    print(f"tools: installing {what}", file=sys.stderr, flush=True)


def link(name: str, program: Path) -> None:
    (BIN / name).unlink(missing_ok=True)
    (BIN / name).symlink_to(program)


def pip(requirements: list[str], *options: str) -> None:
    command = [str(BIN / "python"), "-m", "pip", "install", "--disable-pip-version-check"]
    command += ["--no-compile", "--constraint", str(CONSTRAINTS), *options, *requirements]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if line.startswith("Collecting "):
                print(f"  {line.split()[1]}", file=sys.stderr, flush=True)
    if process.returncode != 0:
        raise ToolError(f"pip cannot install {', '.join(requirements)} on {this_platform()}")


def install_pypi(requirements: list[str]) -> None:
    announce(f"{', '.join(requirements)} from PyPI")
    pip(requirements)


def install_conda(spec: str, programs: list[str], label: str) -> None:
    import asyncio

    import rattler

    announce(f"{spec} from conda-forge")
    prefix = TOOLS / "conda" / (label + spec.partition("=")[0])

    async def solve_and_install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=system)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no narrower base
        names = " and ".join(programs)
        raise ToolError(f"cannot get {names} ({spec}) for {this_platform()}: {error}") from error
    for program in programs:
        link(label + program, prefix / "bin" / program)


def emulator_file() -> str:
    architecture = {"x86_64": "x86_64", "aarch64": "arm64"}.get(platform.machine())
    if platform.system() != "Linux" or architecture is None:
        raise ToolError(
            f"{EMULATOR} is built for Linux on x86_64 and arm64, and this is {this_platform()}. "
            "Run this in a Linux virtual machine or container; admitctl itself needs neither."
        )
    return f"aws-lambda-rie-{architecture}"


def install_emulator() -> None:
    announce(f"{EMULATOR} from {SAM_CLI}")
    # Apart from the environment, where it would leave a `sam` with none of its dependencies.
    folder = TOOLS / "emulator"
    pip([SAM_CLI], "--no-deps", "--upgrade", f"--target={folder}")
    program = folder / "samcli" / "local" / "rapid" / emulator_file()
    program.chmod(0o755)
    link("aws-lambda-rie", program)


def install(groups: list[str]) -> None:
    import fcntl

    pins = hashlib.sha256(CONSTRAINTS.read_bytes()).hexdigest()
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in dict.fromkeys(["cluster", *groups]):
            group = GROUPS[name]
            once(name, f"{group.pypi} {pins}", partial(install_pypi, group.pypi))
            for label, packages in (("", group.conda), ("oldest-", group.oldest)):
                for spec, programs in packages.items():
                    once(label + programs[0], spec, partial(install_conda, spec, programs, label))
        once("aws-lambda-rie", SAM_CLI, install_emulator)


def create_environment() -> None:
    if TOOLS.is_symlink():
        raise ToolError(f"{TOOLS} is a link: remove it, for each checkout needs its own tools")
    announce("a Python environment into .tools")
    try:
        venv.create(TOOLS, clear=True, symlinks=True, with_pip=True)
    except (subprocess.CalledProcessError, SystemExit) as error:
        raise ToolError(
            "this Python cannot make a virtual environment; Debian and Ubuntu need python3-venv"
        ) from error


def write_constraints() -> None:
    wanted = "\n".join(requirement for group in GROUPS.values() for requirement in group.pypi)
    command = ["uv", "pip", "compile", "-", "--universal", "--no-annotate", "--no-header"]
    command += ["--no-python-downloads", "--python-version", ".".join(map(str, OLDEST_PYTHON))]
    pins = subprocess.run(command, input=wanted, stdout=subprocess.PIPE, text=True, check=True)
    CONSTRAINTS.write_text(f"# Written by `python3 scripts/tools.py --lock`.\n{pins.stdout}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Install the pinned tools into .tools/.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--lock", action="store_true", help="write scripts/constraints.txt again")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(sorted(unknown))}; choose from {', '.join(GROUPS)}")
    if arguments.lock:
        write_constraints()
        return
    if sys.version_info < OLDEST_PYTHON:
        raise ToolError(f"the SAM CLI needs Python 3.10, and this is {platform.python_version()}")
    emulator_file()  # Refuse an unsupported platform before downloading anything.
    # Scripts and links hold absolute paths, so a checkout that has moved starts afresh.
    if not (BIN / "python").exists():
        (TOOLS / "installed" / "environment").unlink(missing_ok=True)
    once("environment", str(TOOLS), create_environment)
    if Path(sys.prefix).resolve() == TOOLS.resolve():
        install(arguments.groups)
    else:
        sys.exit(subprocess.call([BIN / "python", SCRIPT, *arguments.groups]))


if __name__ == "__main__":
    try:
        main()
    except ToolError as error:
        sys.exit(f"tools: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
