"""Building, caching and tracking other revisions."""

import shutil
import unittest

from support.programs import driver_command, wait_for
from support.repository import CASE, Repository, RepositoryTest

FEW = *CASE, "--samples", 2


class Versions(RepositoryTest):
    def first_ms(self, target, *options, **where):
        return self.json("run", target, *FEW, *options, **where)["results"][0]["metrics"]["ttft_ms"]["value"]

    def test_the_work_tree_is_compared_with_a_branch_and_left_as_it_was(self):
        self.write("a repo/speed", "--first-ms 80")
        self.repo.git("add", "speed")
        self.write("a repo/speed", "--first-ms 90")

        def state():
            files = sorted(path for path in (self.repo.folder / ".git").rglob("*") if path.is_file())
            return [(path, path.read_bytes()) for path in files], (self.repo.folder / "speed").read_text()

        before = state()
        self.env["GIT_DIR"] = str(self.repo.folder / ".git")  # as in a hook
        report = self.json("compare", "main", *CASE, status=1)
        sides = [(target["target"], target["commit"], target["dirty"]) for target in report["targets"]]
        self.assertEqual(sides, [("mine@main", self.good, False), ("mine", self.good, True)])
        self.assertEqual(state(), before)

    def test_the_work_tree_counts_as_it_was_when_the_command_began(self):
        """The base's build undoes the change, as a user might meanwhile."""
        self.repo.commit(check_sh='echo "--first-ms 10" >"$TOKPACE_PROJECT/speed"')
        self.write("a repo/speed", "--first-ms 90")
        self.tokpace("compare", "main", *CASE, status=1)

    def test_a_stale_program_is_remade_and_a_new_submodule_does_not_outlast_its_build(self):
        self.repo.commit(Makefile="app: speed\n\tcp speed app\n")
        build = 'make -s app && ls -d app in*/* >>"$TOKPACE_CACHE/seen"; :'
        start = driver_command() + " $(cat app)"
        self.write("a repo/tokpace.ini", f"[target mine]\nbuild = {build}\nstart = {start}")
        self.write("a repo/app", "\x7fELF --unknown").chmod(0o755)
        inner = Repository(self.folder / "inner")
        inner.commit(a="0")
        self.repo.git("submodule", "add", inner.folder, "inner")
        report = self.json("run", "mine", "main", *FEW)
        self.assertEqual(report["targets"][0]["settings"]["others"], [])
        self.assertEqual((self.folder / "cache/seen").read_text().split(), ["app", "inner/a", "app"])

    def test_new_files_and_submodules_of_the_work_tree_are_built_elsewhere(self):
        inner = Repository(self.folder / "inner")
        inner.commit(a="0")
        self.repo.git("-c", "protocol.file.allow=always", "submodule", "add", inner.folder, "in ner")
        self.repo.commit(gone="0")
        build = "mkdir -p made && cat speed >made/speed && cat in*/a in*/new* new* gone >made/list 2>&-; "
        build += 'cp made/list "$TOKPACE_CACHE/seen"'
        start = driver_command() + " $(cat made/speed)"
        self.write(
            "a repo/tokpace.ini", f"[target mine]\nbuild = {build}\nartifacts = made/speed\nstart = {start}"
        )
        self.write("a repo/made/speed", "stale")
        (self.repo.folder / "gone").unlink()
        for new in ("3", "4"):
            for name, text in (("in ner/a", "1"), ("in ner/new", "2"), ("new 'file", new)):
                self.write(f"a repo/{name}", text)
            self.tokpace("run", "main", "mine", *FEW)
            self.assertEqual((self.folder / "cache/seen").read_text(), "12" + new)
        self.assertEqual([path.read_text() for path in (self.repo.folder / "made").iterdir()], ["stale"])
        self.repo.git("commit", "--allow-empty", "-m", "next")
        self.tokpace("run", "main", *FEW)
        self.assertEqual((self.folder / "cache/seen").read_text(), "00")

    def test_builds_are_incremental_cached_limited_and_cleared(self):
        self.repo.commit(ms=200, big="x" * 700_000)
        self.repo.commit(big="y" * 700_000)

        def builds(target, *options):
            return "Building" in self.tokpace("run", target, *FEW, *options).stderr

        self.assertEqual(
            [builds("@main~2"), builds("mine@HEAD~"), builds(self.good[:8])], [True, True, False]
        )
        self.assertTrue(self.first_ms("HEAD~2") < 150 < self.first_ms("HEAD~"))
        self.assertEqual(
            sorted(len(path.read_text().split()) for path in self.folder.glob("cache/builds/*/out/builds")),
            [1, 2],
        )
        self.assertEqual(
            [builds("main", "--cache-mb", 1), builds("main"), builds("main~")], [True, False, True]
        )
        self.tokpace("cache", "--clear")
        self.assertIn("Builds: 0,", self.tokpace("cache").stdout)

    def test_a_cached_build_loads_its_own_libraries(self):
        main = '#include <stdio.h>\nint ms(void); int main(void) { printf("--first-ms %d", ms()); }'
        self.repo.commit(main_c=main, ms_c="int ms(void) { return 10; }")
        self.repo.commit(ms_c="int ms(void) { return 200; }")
        build = "mkdir -p out && cc -shared -fPIC ms.c -o out/libms.so && "
        build += 'cc main.c -o out/ms -Lout -lms -Wl,--disable-new-dtags -Wl,-rpath,"$PWD/out"'
        self.write(
            "a repo/tokpace.ini",
            f"[target mine]\nbuild = {build}\nartifacts = out/ms out/*.so\n"
            f"start = {driver_command()} $(out/ms || echo --fault exit)\n",
        )
        self.assertEqual(
            [self.first_ms(rev) > 150 for rev in ("HEAD~", "HEAD", "HEAD~")], [False, True, False]
        )

    def test_what_an_earlier_build_left_never_passes_for_this_ones_work(self):
        build = "build = [ -e made ] || echo --first-ms {ms} >made; [ -e no.copy ] || cp made options"
        start = f"start = {driver_command()} $(cat options)"
        self.write("a repo/tokpace.ini", f"[target mine]\n{build}\nartifacts = options\n{start}\n")
        self.assertTrue(self.first_ms("mine,ms=10@main") < 150 < self.first_ms("mine,ms=200@main"))
        self.repo.commit(no_copy="")
        self.refused(["run", "mine,ms=200@main"], "did not make its artifacts")

    def test_a_shallow_clone_is_deepened_and_a_project_may_be_in_a_subfolder(self):
        self.write("a repo/sub dir/speed", "--first-ms 200")
        self.write("a repo/sub dir/check.sh", "true")
        self.repo.commit()
        self.repo.git("checkout", "-qb", "topic")
        self.repo.pad(2)
        self.repo.git("clone", "-q", "--depth=1", self.repo.folder.as_uri(), self.folder / "shallow")
        shutil.copy(self.repo.folder / "tokpace.ini", self.folder / "shallow/sub dir")
        self.assertGreater(self.first_ms("main", cwd=self.folder / "shallow/sub dir"), 150)

    def test_a_failed_build_shows_the_end_of_its_log_and_is_not_cached(self):
        self.repo.commit(check_sh="echo 'the last words'; exit 3")
        for _ in range(2):
            self.refused(["run", "mine@main"], "the build of mine@main failed", "status 3", "the last words")
        self.refused(["run", "mine@nowhere"], "unknown revision 'nowhere'")
        self.refused(["run", "@--all"], "unknown revision")
        self.refused(["run", "nowhere"], "unknown target or revision 'nowhere'")

    def test_a_build_waits_for_a_measurement(self):
        self.write("a repo/speed", "--fault hang --record started")
        measuring = self.start("tokpace", "run", *FEW)
        wait_for((self.repo.folder / "started").exists, "the measurement")
        building = self.start("tokpace", "run", "main", *FEW)
        self.assertIn("Waiting for another tokpace", building.stderr.readline())
        self.assertFalse((self.folder / "cache/builds").exists())
        measuring.terminate()
        measuring.communicate()
        building.communicate()
        self.assertEqual(building.returncode, 0)

    def test_fetched_versions_are_bisected_and_tracked(self):
        for version, ms in ("1.0", 10), ("1.1", 10), ("2.0", 80), ("2.1", 80):
            self.write(f"a repo/releases/{version}", f"--first-ms {ms}")
        fetch = 'fetch = cp "$TOKPACE_PROJECT"/releases/{version} options\nversions = 1.0, 1.1, 1.2, 2.0, 2.1'
        self.write(
            "a repo/tokpace.ini",
            f"[defaults]\nthreshold = 50\nbudget = 10s\n[target r]\n{fetch}\n"
            f"start = {driver_command()} $(cat options)\n",
        )
        (culprit,) = self.json("bisect", "1.0", "2.1", *CASE, status=1)["culprits"]
        self.assertEqual((culprit["kind"], culprit["candidates"]), ("range", ["1.2", "2.0"]))
        report = self.json("track", "1.1..", *CASE, "--time", "200ms")
        self.assertEqual(
            ({point["commit"] for point in report["points"]}, len(report["skipped"])),
            ({"1.1", "2.0", "2.1"}, 1),
        )
        self.refused(["bisect", "2.1", "1.0"], "give the older one first")

    def test_tracking_skips_what_is_stored_and_keeps_its_series_when_the_reference_moves(self):
        commits = [
            self.repo.commit(ms=20),
            self.repo.commit(),
            self.repo.commit(ms=100),
            self.repo.commit(),
            self.repo.commit(ms=500),
        ]

        def track(*args):
            report = self.json("track", *args, *CASE, "--time", 1)
            return {
                point["commit"]: point["ratio"] for point in report["points"] if point["metric"] == "ttft_ms"
            }

        first = track(f"{commits[0]}..{commits[3]}", "--every", 2)
        self.assertEqual((list(first), first[commits[0]]), ([commits[0], commits[2], commits[3]], 1))
        self.assertTrue(2.5 < first[commits[2]] < 7, first)
        self.repo.git("tag", "-a", "v2", "-m", "Release", commits[3])
        self.assertEqual(track("..", "--tags"), {})
        moved = track("main", "--reference", "v2")
        self.assertTrue(list(moved) == [commits[4]] and 12 < moved[commits[4]] < 35, moved)


unittest.main()
