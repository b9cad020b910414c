"""An installed tokpace does its job away from the checkout, for a user who is not root."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.programs import BIN, EMULATED, TINY, skip_all
from support.repository import IDENTITY

BUILD = BIN.parent
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
FILES = [
    "bin/tokpace",
    "bin/tokpace-engine",
    "share/tokpace/suites/builtin/gate.ini",
    "share/tokpace/suites/presets/ollama.ini",
    "share/tokpace/ci/github/action.yml",
    "share/tokpace/ci/gitlab/tokpace.yml",
    "share/doc/tokpace/LICENSE",
    "share/doc/tokpace/docs/reference.md",
    "share/doc/tokpace/examples/drivers/transformers_driver.py",
    "share/man/man1/tokpace.1*",
    "share/man/man1/tokpace-engine-serve.1*",
    "share/bash-completion/completions/tokpace-engine",
    "share/zsh/*/_tokpace",
    "share/fish/vendor_completions.d/tokpace.fish",
    *(f"lib/tokpace/{module.name}" for module in BIN.glob("libtokpace-*.so")),
]
# The user's engine is the installed one, behind a filter that delays each request.
PROJECT = """[target mine]
build = mkdir -p out && cp delay out/
artifacts = out/delay
start = while read -r line; do sleep $(cat out/delay); printf '%s\\n' "$line"; done | \
tokpace-engine worker --threads 1 --model {model}
"""


def tool(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installed(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="tokpace install ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.home.mkdir()
        if NOBODY:
            os.chown(self.home, NOBODY["user"], NOBODY["group"])
        self.env = {"HOME": str(self.home), "PATH": os.defpath, "TOKPACE_LOCK": f"{self.home}/lock"}
        self.env |= IDENTITY

    def as_user(self, *command, **variables):
        return tool(*command, cwd=self.home, env=self.env | variables, **NOBODY)

    def pack(self, generator, suffix):
        tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", self.folder / "packed")
        (package,) = (self.folder / "packed").glob(f"tokpace*{suffix}")
        return package

    def check_prefix(self, prefix, **variables):
        """Asserts that every file is installed, and that tokpace finds its own engine without PATH."""
        self.assertEqual([name for name in FILES if not list(prefix.glob(name))], [])
        arguments = "run", "engine,threads=1", "--model", TINY, "--case", "pp4+tg4", "--samples", 1
        report = json.loads(self.as_user(prefix / "bin/tokpace", *arguments, "--format", "json", **variables))
        self.assertGreater(report["results"][0]["metrics"]["e2e_ms"]["value"], 0)
        self.assertTrue((self.home / ".tokpace/results.db").is_file())
        if (BIN / "libtokpace-cuda.so").exists():
            script = '"$0" check --backend cuda 2>&1; test $? = 2'
            said = self.as_user("sh", "-c", script, prefix / "bin/tokpace-engine", CUDA_VISIBLE_DEVICES="")
            self.assertRegex(said, "there is no CUDA device|cannot load the CUDA back end: libcublas")

    def caches(self):
        """Returns the cache folders that hold a model, and removes those models."""
        models = list(self.home.rglob("*.gguf"))
        for model in models:
            model.unlink()
        return [str(model.relative_to(self.home)).partition("/tokpace/")[0] for model in models]

    def test_cmake_installs_and_caches_follow_xdg(self):
        command = "cmake", "--install", BUILD, "--component", "tokpace", "--prefix", "/opt/x"
        tool(*command, env=os.environ | {"DESTDIR": str(self.folder)})
        for value, expected in (f"{self.home}/chosen", "chosen"), ("", ".cache"), ("relative", ".cache"):
            self.check_prefix(self.folder / "opt/x", XDG_CACHE_HOME=value)
            self.assertEqual(self.caches(), [expected])

    def test_the_tarball_compares_revisions_wherever_it_is_unpacked(self):
        prefix = self.folder / "some where"
        prefix.mkdir()
        tool("tar", "-xf", self.pack("TGZ", ".tar.gz"), "--strip-components=1", "-C", prefix)
        self.check_prefix(prefix)
        self.env |= {"PATH": f"{prefix}/bin:{os.defpath}", "PROJECT": PROJECT}
        history = """git init -q . && printf %s "$PROJECT" >tokpace.ini && echo 0.01 >delay &&
            git add tokpace.ini delay && git commit -qm Begin && echo 0.3 >delay && git commit -qam Wait"""
        self.as_user("sh", "-c", history)
        compare = f"tokpace compare HEAD~ HEAD --model {TINY} --case pp4 --threshold 50 --format json"
        report = json.loads(self.as_user("sh", "-c", f"{compare}; test $? = 1"))
        self.assertEqual(report["verdict"], "slower")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "dpkg-dev is not installed")
    def test_the_deb_depends_on_what_the_programs_load(self):
        package = self.pack("DEB", ".deb")
        tool("dpkg-deb", "-x", package, self.folder / "root")
        self.check_prefix(self.folder / "root/usr")
        self.assertTrue((self.folder / "root/usr/share/zsh/vendor-completions/_tokpace").is_file())
        depends = tool("dpkg-deb", "-f", package, "Depends")
        libraries = "c6 cjson csv curl dw elf microhttpd pcre2 png sqlite3 utf8proc"
        for name in "git", *(f"lib{library}" for library in libraries.split()):
            self.assertRegex(depends, f"(^|, ){name}")
        self.assertNotRegex(depends, "cuda|cublas|nvidia|gnuplot|python")
        self.assertIn("gnuplot", tool("dpkg-deb", "-f", package, "Recommends"))


if not (BUILD / "CPackConfig.cmake").exists() or EMULATED:
    skip_all("the programs are not those of a build for this machine")
unittest.main(verbosity=2)
