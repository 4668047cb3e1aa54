"""`admitctl deploy` from the archive of `make dist`, with the real SAM CLI and no toolchain."""

import re
import shutil

import pytest

from aws.real_sam import BUCKET, RealSamAccount
from aws.registrations import MUTATE, ONE, VALIDATE, is_enforcing, settings_flag, steady_writes
from harness import ROOT, run, tool


def test_it_installs_and_updates_from_any_folder(release, bare_cluster, moto_url, tmp_path):
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "sam").symlink_to(tool("sam"))
    (programs / "admitctl").symlink_to(release / "admitctl")
    with RealSamAccount(bare_cluster, moto_url, tmp_path) as account:
        account.env["PATH"] = str(programs)
        account.admitctl, account.folder_of_run = programs / "admitctl", tmp_path
        account.run("deploy", "--s3-bucket", BUCKET)
        assert account.stack.installed() == [MUTATE, VALIDATE] and is_enforcing(bare_cluster)
        assert f"keep {VALIDATE} as it is" in account.run("deploy", "--dry-run").stdout

        exemptions = [{"reason": "r", "namespaces": ["a"], "names": [f"n{n}"]} for n in range(200)]
        settings = settings_flag(tmp_path, {"mode": "warn", "exemptions": exemptions})
        with steady_writes(bare_cluster):
            assert "Probing the new" in account.run("deploy", *ONE, *settings).stderr
        assert account.bundle(VALIDATE) and not is_enforcing(bare_cluster)
        assert account.candidate is None


@pytest.mark.parametrize(
    ("file", "text", "flags", "cause"),
    [
        ("VERSION", "0.0.1\n", [], "it is of version 0.0.1, and this admitctl is"),
        ("template.yaml", "{}", [], "template.yaml does not match its checksum"),
        (f"functions/*/{MUTATE}.zip", "PK", [], f"{MUTATE}.zip does not match its checksum"),
        ("SHA256SUMS", "", [], "does not list template.yaml"),
        ("LICENSE", "", ["--parameter=Architecture=OTHER"], "this release was built without it"),
    ],
)
def test_it_refuses_a_release_that_is_not_its_own(account, release, file, text, flags, cause):
    copy = shutil.copytree(release, account.folder / "copy", ignore=lambda *_: ["admitctl"])
    next(copy.glob(file)).write_text(text)
    other = "arm64" if (copy / "functions/x86_64").exists() else "x86_64"
    flags = [it.replace("OTHER", other) for it in flags]
    assert cause in account.run("deploy", *ONE, "--release", copy, *flags, code=2).stderr
    assert account.commands() == []


def test_the_readmes_three_commands_end_in_a_denial(release, bare_cluster, tmp_path):
    (script,) = re.findall(
        r"## Install\n.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    shutil.copy(f"{release}.tar.gz", tmp_path)
    env = {"KUBECONFIG": str(bare_cluster.admin_kubeconfig), "HOME": str(tmp_path)}
    env["PATH"] = f"{tool('kubectl').parent}:/usr/bin:/bin"
    result = run("sh", "-ec", script, env=env, cwd=tmp_path, check=False)
    assert len(script.splitlines()) == 3
    assert "An image may not have the tag latest." in result.stderr
