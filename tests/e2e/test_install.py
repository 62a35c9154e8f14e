"""Tarn works where it is installed, once its source and its build are gone."""

import os
import shutil
import subprocess

import pytest
from support.project import ROOT, TARN

pytestmark = pytest.mark.unsanitized

CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.20)
project(notes C)
find_package(tarn 0.1 REQUIRED)
add_executable(notes main.c)
target_link_libraries(notes tarn::tarn)
"""


def shell(line, folder, **variables):
    # What the make that runs the tests was told must not reach the one that they run.
    hidden = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "BUILD", "SANITIZE", "TARN_BIN")
    env = {name: text for name, text in os.environ.items() if name not in hidden} | variables
    command = ["bash", "-eo", "pipefail", "-c", line]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


def install_every_way(folder):
    """Links a clone of the working tree from the objects under test. Returns the prefixes."""
    left_out = shutil.ignore_patterns(".*", "build", "build-*", "node_modules", "__pycache__")
    shutil.copytree(ROOT, folder / "origin", ignore=left_out)
    shell(
        """git -C origin init -q && git -C origin add -A
        git -C origin -c user.name=test -c user.email=test@example.com commit -qm Start
        git clone -q "file://$PWD/origin" clone
        make -C clone install package PREFIX=/opt/tarn DESTDIR="$PWD/staged"
        grep -q /opt/tarn/bin/tarn clone/build/install_manifest.txt
        dpkg-deb --field clone/build/*.deb Depends | grep libglib
        dpkg-deb --extract clone/build/*.deb deb
        mkdir tarball && tar -xf clone/build/*.tar.gz -C tarball --strip-components=1
        rm -rf origin clone""",
        folder,
        CMAKE_C_COMPILER_LAUNCHER=str(ROOT / "tests" / "support" / "reuse_object.sh"),
        BUILT=str(TARN.parent),
    )
    return [folder / "staged/opt/tarn", folder / "deb/usr", folder / "tarball"]


def use(prefix, folder):
    shutil.copytree(ROOT / "examples" / "embedded", folder)
    variables = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }
    assert "shop.sales version 0" in shell("tarn init p && tarn -C p run", folder, **variables)
    line = "cc main.c -o notes $(pkg-config --cflags --libs tarn) && ./notes"
    assert '{"id":"b","bytes":19}' in shell(line, folder, **variables)
    for line in ("tarn -C p query 'select 1'", "./notes"):
        duckdb = shell(f"LD_DEBUG=libs {line} 2>&1 | grep 'init: .*libduckdb'", folder, **variables)
        assert (str(prefix) in duckdb) == (prefix / "lib" / "tarn").exists()
        assert ".cache" not in duckdb


# One test, so that no two workers each make the packages.
def test_it_works_from_a_git_url_a_debian_package_and_a_tarball(tmp_path):
    prefixes = install_every_way(tmp_path)
    for number, prefix in enumerate(prefixes):
        use(prefix, tmp_path / f"user{number}")

    prefix, folder = prefixes[0], tmp_path / "user0"
    (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    line = f"cmake -B b -G Ninja -DCMAKE_PREFIX_PATH={prefix} && ninja -C b && b/notes b"
    assert "measure: 1 read" in shell(line, folder)
    assert "--full" in (prefix / "share/bash-completion/completions/tarn").read_text()
    assert "tarn checkpoint reset" in (prefix / "share/man/man1/tarn.1").read_text()
    assert "-l full" in (prefix / "share/fish/vendor_completions.d/tarn.fish").read_text()
    assert "--full" in (prefix / "share/zsh/site-functions/_tarn").read_text()
