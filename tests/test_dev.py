"""What ./dev installs or asks for, on made-up systems whose package managers only log their calls."""

import os
import shutil
import subprocess
import unittest

from support.programs import ROOT, ProgramTest

LIBRARIES = "libcurl sqlite3 libcjson libpcre2-8 libcrypto libxxhash libutf8proc libpng libmicrohttpd"


class Packages(ProgramTest):
    def program(self, name, script=""):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def system(self, release, kernel="Linux", user=1000, lacks="libcjson libxxhash"):
        """Makes up a system with a compiler, the build tools, and every library that is not in `lacks`."""
        self.program("uname", f"echo {kernel}")
        self.program("id", f"echo {user}")
        self.program("pkg-config", f'case " {lacks} " in *" $2 "*) exit 1; esac')
        self.program("dpkg-query", 'case $4 in ca-certificates | "$INSTALLED") echo installed; esac')
        self.program("sudo", 'echo sudo >>"$NOTES"; exec "$@"')
        for name in ("apt-get", "dnf", "pacman"):
            self.program(name, f'echo {name} "$@" >>"$NOTES"')
        self.program("brew", '[ "$1" = --prefix ] && echo /nowhere || echo brew "$@" >>"$NOTES"')
        for name in ("cc", "make", "git", "cmake"):
            self.program(name)
        for name in ("bash", "env", "sed", "tr", "dirname", "getconf"):
            (self.folder / "bin" / name).symlink_to(shutil.which(name))
        self.notes = self.write("notes", "")
        self.env = {
            "PATH": self.folder / "bin",
            "NOTES": self.notes,
            "TOKPACE_OS_RELEASE": self.write("os-release", release),
        }

    def without(self, *names):
        for name in names:
            os.remove(self.folder / "bin" / name)

    def dev(self, *args, status=0):
        done = subprocess.run([ROOT / "dev", *args], env=self.env, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def calls(self):
        return self.notes.read_text().splitlines()

    def test_it_says_what_it_installs_and_installs_only_that(self):
        self.system('ID=linuxmint\nID_LIKE="ubuntu debian"\n')
        self.assertIn("through sudo: libcjson-dev libxxhash-dev\n", self.dev("build"))
        self.assertEqual(self.calls()[:3], ["sudo", "apt-get update -qq", "sudo"])
        self.assertRegex(self.calls()[3], r"^apt-get install( -\S+)* libcjson-dev libxxhash-dev$")

    def test_a_library_without_a_pkg_config_file_is_found_by_its_header(self):
        self.system("ID=debian\n", lacks="")
        self.program("cc", 'read -r line; [ "$line" != "#include <csv.h>" ]')
        self.assertIn("sudo: libcsv-dev\n", self.dev("build"))

    def test_root_needs_no_sudo(self):
        self.system("ID=debian\n", user=0)
        self.dev("build")
        self.assertEqual([call.split()[0] for call in self.calls()], ["apt-get", "apt-get"])

    def test_nothing_is_called_when_nothing_is_missing(self):
        self.system("ID=debian\n", lacks="")
        self.assertEqual(self.dev("build"), "dev: building\n")
        self.assertEqual(self.calls(), [])

    def test_another_flavour_of_curl_is_not_replaced(self):
        self.system("ID=debian\n", lacks="libcurl libcjson")
        self.env["INSTALLED"] = "libcurl4-gnutls-dev"
        self.assertIn("sudo: libcjson-dev\n", self.dev("build"))

    def test_without_sudo_or_its_consent_it_gives_the_command_for_root(self):
        self.system("ID=debian\n")
        self.program("sudo", "echo not in the sudoers file >&2; exit 1")
        self.assertRegex(
            self.dev("build", status=2), r"(?s)sudoers.*apt-get install libcjson-dev libxxhash-dev\n$"
        )
        self.without("sudo")
        self.assertIn("apt-get install libcjson-dev libxxhash-dev\n", self.dev("build", status=2))
        self.assertEqual(self.calls(), [])

    def asks_for(self, command):
        self.assertIn(f"    {command}\n", self.dev("build", status=2))
        self.assertEqual(self.calls(), [])

    def test_fedora(self):
        self.system('ID="rocky"\nID_LIKE="rhel centos fedora"\n')
        self.asks_for("sudo dnf install cjson-devel xxhash-devel")

    def test_arch(self):
        self.system("ID=arch\n", user=0)
        self.asks_for("pacman -S --needed cjson xxhash")

    def test_macos(self):
        self.system("", kernel="Darwin", lacks=LIBRARIES)
        self.without("cc", "make", "pkg-config")
        formulas = "pkgconf cjson pcre2 openssl@3 xxhash utf8proc libcsv libpng libmicrohttpd"
        self.asks_for(f"xcode-select --install\n    brew install {formulas}")

    def test_an_unknown_system_gets_debians_names(self):
        self.system("ID=nixos\n")
        self.asks_for("libcjson-dev libxxhash-dev")

    def test_any_system_builds_once_it_has_everything(self):
        self.system("ID=nixos\n", lacks="")
        self.assertEqual(self.dev("build"), "dev: building\n")


unittest.main()
