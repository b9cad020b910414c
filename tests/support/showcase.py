"""A store with something for every part of the report, under names that attempt shell and HTML injection."""

import shlex
import sys

from support.histories import Recorder, make_commits
from support.programs import BIN, ROOT, ProgramTest, driver, driver_command

HOSTILE = "`touch owned` ''\"; system('touch owned') <img src=x onerror=alert(1)> &#x3c; %n @all \\ _^{"
SUBJECT = "Check the mask twice </svg></template></script><script>alert(1)</script>"
HAS_NVML = (BIN.parent / "tests/nvml-new/libnvidia-ml.so.1").exists()


class Showcase(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo, self.commits = make_commits(
            self.folder / "repo", 300, {50: "v1.0", 140: "v1.1", 220: "v1.2"}, {250: SUBJECT}
        )
        self.cwd = self.repo.folder
        self.repo.git("remote", "add", "origin", "https://someone:password@forge.example/team/engine.git")
        store = Recorder(self.repo.folder / ".tokpace/results.db", self.env)
        for at, commit in enumerate(self.commits):
            levels = {"gen_tps": 100 - 25 * (at >= 250) + 8 * (at >= 30), "ttft_ms": 40 * 1.0007**at}
            store.add(commit, levels, params={"backend": "cpu"}, tracked=True, machine="AB"[at >= 170])
            store.add(commit, {"gen_tps": 900 - 60 * (at >= 100)}, target=HOSTILE)
        store.save()

    def measure(self):
        few = "--samples", 2
        self.tokpace(
            "compare", driver("--first-ms", 20), driver("--first-ms", 60), "--case", "pp4+tg4", status=1
        )
        self.tokpace("run", driver(), "--case", "tg4,tg4@d64,tg4@d256", *few)
        self.tokpace("run", "engine,threads=1/2", "--model", "synthetic:tiny", "--case", "pp8+tg8", *few)
        self.tokpace(
            "run", "engine", "--model", "synthetic:tiny", "--case", "pp8+tg8@c1,pp8+tg8@c2,pp8+tg8@c4", *few
        )
        self.tokpace("run", driver("--first-ms", 30), "--case", "chat", *few)
        self.write("age.ini", "[case pp4+tg2:endurance]\nrequests = 60\n")
        self.tokpace("run", driver("--leak-kb", 1000), "--suite", self.folder / "age.ini")
        self.tokpace(
            "tune", driver("--first-ms", 40), driver("--first-ms", 5), "--case", "pp2", "--budget", "1ms"
        )
        project = f"[target slow]\nstart = exec {driver_command()} $(cat speed)"
        good = self.repo.commit(ms=10, tokpace_ini=project, _gitignore=".tokpace")
        self.repo.pad(3)
        self.guilty = self.repo.commit("Sleep", ms=60)
        self.repo.pad(3)
        self.tokpace("bisect", good, "HEAD", "--case", "pp4", "--threshold", 50, status=1)
        if HAS_NVML:
            self.env |= {
                "NVML_PLAY": "",
                "NVML_LOG": f"{self.folder}/work",
                "LD_LIBRARY_PATH": f"{BIN.parent}/tests/nvml-new",
            }
            command = shlex.join(
                [sys.executable, "-S", str(ROOT / "tests/support/gpu_driver.py"), "0", "90", "30", "800"]
            )
            self.tokpace("run", f"driver:{command}", "--case", "pp8+tg4", *few)

    def page(self, *args):
        return self.tokpace("report", "--output", "-", *args).stdout
