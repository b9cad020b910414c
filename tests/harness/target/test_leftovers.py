"""What a killed tokpace could leave behind, each at its worst moment."""

import shutil
import unittest

from support import faults
from support.programs import driver, driver_command, wait_for
from support.repository import CASE, RepositoryTest

FEW = *CASE, "--samples", 1


class Leftovers(RepositoryTest):
    def setUp(self):
        super().setUp()
        faults.adopt_orphans()
        self.addCleanup(faults.kill_children)
        self.reached = self.folder / "reached"
        self.env["REACHED"] = str(self.reached)

    def kill_when_reached(self, *args, **options):
        process = self.start("tokpace", *args, **options)
        wait_for(self.reached.exists, "the moment")
        process.kill()
        process.wait()

    def stall_git(self, pattern, first):
        """Once, a git whose words match does `first` and then hangs."""
        script = f"""#!/bin/sh
            case "$*" in {pattern}) [ -e "$REACHED" ] || {{ {first}; : >"$REACHED"; sleep 600; }} ;; esac
            exec {shutil.which("git")} "$@"
        """
        self.write("bin/git", script).chmod(0o755)
        self.env["PATH"] = f"{self.folder}/bin:{self.env['PATH']}"

    def test_a_daemon_without_group_parent_or_environment_before_any_scan(self):
        daemon = 'env -i setsid sh -c \': >"$0"; exec sleep 600\' "$REACHED"'
        self.kill_when_reached("run", f"driver:({daemon} &); exec sleep 600")
        faults.wait_for_orphans()

    def test_a_builds_daemon_ends_with_the_build(self):
        self.repo.commit(check_sh="(env -i setsid sleep 600 &)")
        self.tokpace("run", "mine@main", *FEW)
        faults.wait_for_orphans()

    def test_the_next_measurement_begins_only_when_the_last_ones_children_are_gone(self):
        self.kill_when_reached("run", 'driver:trap "" TERM; echo $$ >pid; : >"$REACHED"; exec sleep 600')
        old = (self.repo.folder / "pid").read_text().strip()
        self.tokpace("run", f"driver:grep -q ') Z' /proc/{old}/stat && exec {driver_command()}", *FEW)

    def test_git_in_the_users_repository_gets_to_remove_its_locks(self):
        shallow = self.folder / "shallow"
        self.repo.pad(1)
        self.repo.git("clone", "-q", "--depth=1", self.repo.folder.as_uri(), shallow)
        shutil.copy(self.repo.folder / "tokpace.ini", shallow)
        # The pack never comes, and git waits for it with the list of shallow commits locked.
        hook = '[ -e "$REACHED" ] || { : >"$REACHED"; sleep 600; }; exec "$@"'
        self.write("config", '[uploadpack]\npackObjectsHook = sh \\"$REACHED.sh\\"\n')
        self.write("reached.sh", hook)
        self.env["GIT_CONFIG_GLOBAL"] = str(self.folder / "config")
        process = self.start("tokpace", "run", "mine@main~", cwd=shallow)
        wait_for(lambda: self.reached.exists() and (shallow / ".git/shallow.lock").exists(), "git's lock")
        process.kill()
        process.wait()
        faults.wait_for_orphans()
        self.assertEqual(list(shallow.glob(".git/*.lock")), [])
        self.tokpace("run", "mine@main~", *FEW, cwd=shallow)

    def test_a_clone_in_which_git_was_killed_is_made_anew(self):
        self.stall_git("*checkout*", "touch .git/HEAD.lock .git/config.lock")
        self.kill_when_reached("run", "mine@main")
        self.tokpace("run", "mine@main", *FEW)

    def test_a_half_made_mirror_of_a_dependency_is_not_used(self):
        self.repo.commit(lock="nothing", ms=100)
        self.stall_git("*--mirror*", 'for last; do :; done; mkdir -p "$last/objects"')
        args = "bisect", self.good, "main", *CASE, "--pin", ": {rev}"
        args += "--dependency", self.repo.folder.as_uri()
        self.kill_when_reached(*args)
        self.tokpace(*args, status=1)

    def test_a_half_made_folder_of_results_still_ignores_itself(self):
        with faults.faults(self, at="rename 1", kill_us=0):
            self.tokpace("run", driver(), status=-9)
        self.tokpace("run", driver(), *FEW)
        self.assertEqual(self.repo.git("status", "--porcelain"), "")
        names = sorted(path.name for path in (self.repo.folder / ".tokpace").iterdir())
        self.assertEqual(names, [".gitignore", "results.db"])


unittest.main()
