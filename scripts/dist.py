"""Pack a release: admitctl, the templates, each function's zip, the manual and the examples.

    dist.py stack FOLDER --profile P --architectures A...   make the part that is for AWS
    dist.py archive FOLDER --profile P --stack FOLDER       pack that with this machine's admitctl

Only `stack` needs the SAM CLI, and so Linux. `archive` needs the standard library alone.
"""

import argparse
import hashlib
import json
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
FOLDERS = ["docs", "examples"]
FILES = ["CHANGELOG.md", "LICENSE", "README.md", "settings.schema.json"]
COMPLETIONS = {"bash": "admitctl.bash", "zsh": "_admitctl", "fish": "admitctl.fish"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def built(profile: str, name: str) -> Path:
    return TARGET / ("debug" if profile == "dev" else profile) / name


def write_zip(program: Path, file: Path, level: int) -> None:
    entry = ZipInfo("bootstrap")
    entry.external_attr = 0o100755 << 16
    file.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(file, "w") as archive:
        archive.writestr(entry, program.read_bytes(), ZIP_DEFLATED, level)


def make_stack(folder: Path, profile: str, architectures: list[str]) -> None:
    from samcli.yamlhelper import yaml_dump, yaml_parse

    shutil.rmtree(folder, ignore_errors=True)
    template = yaml_parse((ROOT / "template.yaml").read_text())
    functions = {
        name: Path(resource["Properties"]["CodeUri"]).name
        for name, resource in template["Resources"].items()
        if resource["Type"] == "AWS::Serverless::Function"
    }
    if profile == "dev":
        here = "arm64" if platform.machine() == "aarch64" else "x86_64"
        for function in functions.values():
            write_zip(built(profile, function), folder / f"functions/{here}/{function}.zip", 1)
    for architecture in [] if profile == "dev" else architectures:
        with tempfile.TemporaryDirectory() as build:
            options = [
                "--build-dir",
                build,
                "--parameter-overrides",
                f"Architecture={architecture}",
            ]
            subprocess.run(["sam", "build", *options], check=True, cwd=ROOT)
            for name, function in functions.items():
                file = folder / f"functions/{architecture}/{function}.zip"
                write_zip(Path(build, name, "bootstrap"), file, 9)

    for name, function in functions.items():
        del template["Resources"][name]["Metadata"]["BuildMethod"]
        template["Resources"][name]["Properties"]["CodeUri"] = f"functions/x86_64/{function}.zip"
    # As the SAM CLI writes it: with no short forms and no merges, which admitctl does not read.
    (folder / "template.yaml").write_text(yaml_dump(json.loads(json.dumps(template))))
    shutil.copytree(ROOT / "infra", folder / "infra", ignore=shutil.ignore_patterns("*.jinja"))


def make_archive(folder: Path, profile: str, stack: Path) -> Path:
    admitctl = built(profile, "admitctl")
    version = output_of(admitctl, "--version").split()[-1]
    name = f"admitctl-{version}-{output_of('rustc', '--print', 'host-tuple').strip()}"
    archive = folder / f"{name}.tar.gz"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        stage = shutil.copytree(stack, Path(scratch, name))
        for part in FOLDERS:
            shutil.copytree(ROOT / part, stage / part)
        for file in (admitctl, *(ROOT / it for it in FILES)):
            shutil.copy(file, stage)
        (stage / "VERSION").write_text(f"{version}\n")
        (stage / "completions").mkdir()
        for shell, script in COMPLETIONS.items():
            (stage / "completions" / script).write_text(output_of(admitctl, "completions", shell))
        files = sorted(it for it in stage.rglob("*") if it.is_file())
        (stage / "SHA256SUMS").write_text("".join(checksum(it, stage) for it in files))
        with tarfile.open(archive, "w:gz", compresslevel=1 if profile == "dev" else 9) as packed:
            packed.add(stage, name)
    Path(f"{archive}.sha256").write_text(checksum(archive, folder))
    return archive


def checksum(file: Path, base: Path) -> str:
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(base)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Pack a release.")
    parser.add_argument("part", choices=["stack", "archive"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--architectures", nargs="+", choices=["x86_64", "arm64"])
    parser.add_argument("--stack", type=Path)
    args = parser.parse_args()
    if args.part == "stack":
        make_stack(args.folder, args.profile, args.architectures)
    else:
        print(make_archive(args.folder, args.profile, args.stack))


if __name__ == "__main__":
    main()
