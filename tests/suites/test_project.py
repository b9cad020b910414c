"""A project's tokpace.ini: what `init` writes, and how the file is read."""

import re
import subprocess
import unittest

from support.programs import ROOT, TINY, ProgramTest, driver, driver_command

ONCE = "--case", "pp4", "--samples", 1


class Project(ProgramTest):
    def test_init_writes_a_file_that_works_and_never_overwrites(self):
        self.tokpace("init")
        text = (self.folder / "tokpace.ini").read_text()
        self.assertEqual(self.json("run", "--model", TINY, *ONCE)["results"][0]["target"], "engine")
        self.refused(["init", "--model", TINY], "exists already")
        self.assertEqual((self.folder / "tokpace.ini").read_text(), text)
        self.tokpace("init", "--force", "--start", driver_command())
        self.assertEqual(self.json("run", *ONCE)["results"][0]["target"], "mine")

    def test_the_help_lists_each_preset_file_that_has_a_target(self):
        files = (ROOT / "suites/presets").glob("*.ini")
        names = [file.stem for file in files if "\n[target " in file.read_text()]
        listed = re.search(r"(?s)The\s+presets\s+are:(.*?)\.\n\n", self.tokpace("init", "--help").stdout)[1]
        self.assertIn("llama.cpp", names)
        self.assertCountEqual(listed.replace(",", " ").split(), names)

    def test_every_example_in_the_template_is_valid(self):
        self.tokpace("init")
        self.write("tokpace.ini", re.sub("(?m)^; ", "", (self.folder / "tokpace.ini").read_text()))
        (self.folder / "bench").mkdir()
        self.assertEqual(self.json("run", driver(), *ONCE)["suite"], "standard")

    def test_a_named_target_is_built_once_and_its_placeholders_stay_text(self):
        model = self.write("a 'b' $(c).gguf", "weights")
        self.write(
            "tokpace.ini",
            f"""[defaults]
            model = {model.name}
            [target mine]
            build = echo built >> builds ; true
            start = {driver_command()} {{model}} "in {{model}}" 'n={{n}}' ${{HOME+home}} {{other}}
            param = n=1
            env = SCRIPTED=n is {{size}}
            param = size=5""",
        )
        subprocess.run(["git", "init", "-q"], cwd=self.folder, check=True)
        (self.folder / "sub").mkdir()
        targets = self.json("run", "mine", "mine,n=$x y", *ONCE, cwd=self.folder / "sub")["targets"]
        for target, n in zip(targets, ("1", "$x y"), strict=True):
            others = [str(model), f"in {model}", f"n={n}", "home", "{other}"]
            self.assertEqual(
                target["settings"], {"others": others, "variable": "n is 5", "folder": str(self.folder)}
            )
        self.assertEqual((self.folder / "builds").read_text(), "built\n")
        self.assertEqual(self.query("SELECT count(*) FROM targets"), [(2,)])
        self.assertIn("tokpace.ini:3: {other} has no value", self.tokpace("run", *ONCE).stderr)
        self.refused(["run", "mine,threads=2"], "no {threads}")

    def test_a_failed_build_shows_its_log(self):
        self.write("tokpace.ini", "[target mine]\nbuild = echo no such header; exit 3\nstart = true\n")
        self.refused(["run"], "build of mine failed", "status 3", "no such header")

    def test_a_users_suite_replaces_the_built_in_one(self):
        self.write("bench/quick.ini", self.tokpace("suites", "gate").stdout.replace("pp64+tg16", "pp3+tg2"))
        self.write("tokpace.ini", "[defaults]\nsuite_folder = bench\ndb = out/r.db\n")
        self.tokpace("run", driver(), "--samples", 1)
        self.assertEqual(
            self.query("SELECT name FROM cases WHERE name NOT LIKE '%:guard'", "out/r.db"),
            [("pp3+tg2",), ("pp8",), ("tg32:sampled",)],
        )
        self.assertIn("pp3+tg2", self.tokpace("suites").stdout)

    def test_our_own_project_reads_the_built_in_suites_from_their_files(self):
        """Otherwise a change could loosen its own gate, by editing the suite that is compiled in."""
        self.write("tokpace.ini", (ROOT / "tokpace.ini").read_text())
        self.write("suites/builtin/gate.ini", "[suite]\ndescription = ours\n[case pp3+tg2]\n")
        self.assertIn("pp3+tg2", self.tokpace("suites", "gate").stdout)

    def test_mistakes_name_the_line(self):
        for text, cause in (
            ("[defaults]\ntreshold = 3", "tokpace.ini:2: unknown key 'treshold'"),
            ("\n[target a]\nbuild = make", "tokpace.ini:2: the target a has no start command"),
            ("[target a b]\nstart = x", "tokpace.ini:1: a target needs a name"),
            ("[target a]\nstart = x\nenv = A", "tokpace.ini:3: env takes NAME=VALUE"),
            ("[target a]\nstart = x\nkind = drivr", "did you mean 'driver'?"),
            ("[targets a]", "tokpace.ini:1: unknown section"),
        ):
            self.write("tokpace.ini", text)
            self.refused(["run"], cause)


unittest.main()
