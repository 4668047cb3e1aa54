"""admitctl works away from the checkout, however it was installed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, admitctl, objects, run

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


def build(*command, cwd, **env):
    """Runs in the developer's own environment, which is where Cargo is set up."""
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def assert_works(program, folder):
    # Only the CRD's schema rejects this, so the program must have brought the CRD along.
    typo = json.dumps(objects.neoset("db", replica=3))
    checked = run(program, "check", "-", stdin=typo, cwd=folder, check=False)
    assert checked.code == 1
    assert "spec.replica: unknown field" in checked.stdout
    manifests = run(program, "manifests", "--url", "https://example.com", cwd=folder)
    assert len(objects.webhook_configurations(manifests.stdout)) == 5


def test_cargo_install_from_git(tmp_path):
    # The working tree, committed elsewhere. One URL for every run keeps Cargo's caches small.
    repository = TARGET / "install-test.git"
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    git += (f"--git-dir={repository}", f"--work-tree={ROOT}")
    run("git", "init", "--bare", "--quiet", repository)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--quiet", "--allow-empty", "--message=Snapshot", cwd=ROOT)
    # While an earlier checkout is there, Cargo takes the crates that it built from that for fresh.
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for checkouts in cargo_home.glob("git/checkouts/install-test-*"):
        shutil.rmtree(checkouts)
    log = build(
        *("cargo", "install", "admitctl", "--git", repository.as_uri(), "--locked", "--debug"),
        "--color=never",
        *("--root", tmp_path, "--target-dir", tmp_path / "target"),
        cwd=tmp_path,
        # The dependencies are compiled already.
        CARGO_BUILD_BUILD_DIR=str(TARGET),
    )
    assert re.search(r"Compiling admitctl .*checkouts", log), log
    assert_works(tmp_path / "bin/admitctl", tmp_path)


def test_the_archive_of_make_dist(release, tmp_path):
    assert_works(release / "admitctl", tmp_path)
    run("sha256sum", "--check", "--quiet", "SHA256SUMS", cwd=release)
    run("sha256sum", "--check", f"{release.name}.tar.gz.sha256", cwd=release.parent)
    assert all((release / it).exists() for it in ("LICENSE", "README.md", "docs/README.md"))
    assert (release / "completions/admitctl.bash").exists()
    zips = {it.stem for it in release.glob("functions/*/*.zip")}
    assert zips == {it.name for it in (ROOT / "functions").iterdir()}


def test_bash_completes_commands_and_webhooks(save):
    script = save(admitctl("completions", "bash").stdout)

    def complete(*words):
        line = f"COMP_WORDS=(admitctl {' '.join(words)}); COMP_CWORD={len(words)}"
        call = f"_admitctl admitctl {words[-1]} {('admitctl', *words)[-2]}"
        return run(
            "bash", "-c", f'source {script}; {line}; {call}; echo "${{COMPREPLY[@]}}"'
        ).stdout

    assert complete("doc") == "doctor\n"
    assert complete("audit", "--webhook", "neoset-m") == "neoset-mutate\n"
