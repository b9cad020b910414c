"""A preset's releases and programs are targets in a folder that has no tokpace.ini."""

import hashlib
import json
import platform
import shutil
import subprocess
import unittest

from support.programs import TINY, ProgramTest, driver_command, skip_all
from support.release_sources import Site, server_script, tagged_repository, tarball, zipped

LLAMA = "ggml-org/llama.cpp"
ONCE = "--model", TINY, "--case", "pp8", "--samples", 1
UNTIL_SURE = "--model", TINY, "--case", "pp8", "--threshold", 100, "--budget", "60s"
ARM = platform.machine() == "aarch64"
CPU, WHEEL_CPU = ("arm64", "aarch64") if ARM else ("x64", "x86_64")

if platform.system() != "Linux":
    skip_all("the stand-ins publish only the files for Linux")


class ReleaseTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.site = Site(self)
        self.env.pop("GH_TOKEN", None)
        self.env |= {
            "TOKPACE_GITHUB_URL": f"{self.folder}/github",
            "TOKPACE_GITHUB_API_URL": self.site.url,
            "TOKPACE_WHEELS_URL": self.site.url,
            "TOKPACE_REGISTRY_URL": self.site.url,
            "MAMBA_EXE": f"{self.folder}/tools/micromamba",
            "PATH": f"{self.folder}/tools:{self.env['PATH']}",
            "CUDA_VISIBLE_DEVICES": "",
            "HERE": str(self.folder),
        }

    def program(self, name, text):
        self.write(name, text).chmod(0o755)

    def names(self, *args):
        return [version["name"] for version in self.json("versions", *args)["versions"]]

    def publish(self, number, **settings):
        server = server_script(**settings)
        self.site.publish(
            LLAMA,
            f"b{number}",
            {
                f"llama-b{number}-bin-macos-{CPU}.tar.gz": b"for another system",
                f"llama-b{number}-bin-ubuntu-{CPU}.tar.gz.sig": b"not an archive",
                f"llama-b{number}-bin-ubuntu-vulkan-{CPU}.zip": zipped({"build/bin/llama-server": server}),
                f"llama-b{number}-bin-ubuntu-{CPU}.tar.gz": tarball(
                    {f"llama-b{number}/llama-server": server}
                ),
            },
        )

    def downloads(self):
        return [path.rpartition("/")[2] for path, _ in self.site.asked if "/download/" in path]


class GitHub(ReleaseTest):
    def setUp(self):
        super().setUp()
        tags = ["b98", "b99", "b100", "b101", "b102", "master-1a2b", "b103-rc1"]
        tagged_repository(self.folder / "github" / LLAMA, tags)

    def test_releases_are_in_the_order_of_their_numbers_and_are_remembered(self):
        self.assertEqual(self.names("llama.cpp"), ["98", "99", "100", "101", "102"])
        self.assertEqual(self.names("llama.cpp", "b99..100"), ["99", "100"])
        self.refused(["run", "llama.cpp@7"], "GitHub has no llama.cpp 7", "it has 98 to 102")
        self.refused(["versions", "llama.cpp,source=pypi"], "its sources are github, conda, container")
        self.refused(["versions", "llama.cpp,backend=cdua"], "cuda")
        self.refused(["versions", "llama.cpp,source=github,backend=cuda"], "no build for linux-")
        self.refused(["bisect", "llama.cpp@98", "ollama@99"], "must be of one target")
        self.refused(["bisect", "llama.cpp@99", "llama.cpp@98"], "give the older one first")
        shutil.rmtree(self.folder / "github")
        self.assertIn("gave last time", self.tokpace("versions", "llama.cpp").stderr)

    def test_the_asset_fits_the_back_end_and_is_downloaded_once(self):
        self.publish(102)
        self.env["GH_TOKEN"] = "a-token"
        said = self.tokpace("run", "llama.cpp", *ONCE)
        self.assertIn(f"Downloading {self.site.url}/{LLAMA}/releases/download/b102/", said.stderr)
        self.assertIn("llama.cpp,source=github@102", said.stdout)
        self.tokpace("run", "llama.cpp,context=512@b102", *ONCE)
        self.tokpace("run", "llama.cpp,backend=vulkan@102", *ONCE)
        self.assertEqual(
            self.downloads(),
            [f"llama-b102-bin-ubuntu-{CPU}.tar.gz", f"llama-b102-bin-ubuntu-vulkan-{CPU}.zip"],
        )
        for path, token in self.site.asked:
            self.assertEqual(token, "Bearer a-token" if path.startswith("/repos/") else None)

    def test_a_download_must_have_its_checksum(self):
        name, good = f"llama-b98-bin-ubuntu-{CPU}.tar.gz", tarball({"llama-server": server_script()})
        path = f"/{LLAMA}/releases/download/b98/{name}"
        sums = f"{'0' * 64}  ./{name}.sig\n{hashlib.sha256(good).hexdigest()}  ./{name}\n".encode()
        for assets, digests in ({name: good}, True), ({name: good, "sha256sum.txt": sums}, False):
            self.site.publish(LLAMA, "b98", assets, digests)
            self.site.routes[path] = 200, good[::-1]
            self.refused(["run", "llama.cpp@98", *ONCE], name, "damaged")
        self.site.publish(LLAMA, "b98", {name: good}, digests=False)
        self.assertIn("no published checksum", self.tokpace("run", "llama.cpp@98", *ONCE).stderr)

    def test_a_bisection_ends_with_a_link_an_offer_and_a_report(self):
        self.publish(98)
        self.publish(99)
        for number in 101, 102:
            self.publish(number, first_ms=100)
        report = self.json("bisect", "llama.cpp@98", "llama.cpp@b102", *UNTIL_SURE, status=1)
        (culprit,) = report["culprits"]
        repository = f"{self.folder}/github/{LLAMA}"
        self.assertEqual(culprit["candidates"], ["100", "101"])
        self.assertEqual(report["skipped"][0][-27:], "the tag b100 has no release")
        self.assertEqual(culprit["changes"], f"{repository}/compare/b99...b101")
        for part in "99 to 101", "Builds: from GitHub, for linux-", "Machine: ", culprit["reproduce"]:
            self.assertIn(part, report["report"])
        # A stand-in shows what the offered command asks of tokpace, in the clone that it has made.
        self.program("tools/tokpace", '#!/bin/sh\necho "${PWD#"$HERE"}:" "$@"\n')
        (offer,) = culprit["next"]
        calls = subprocess.check_output(
            ["sh", "-c", offer["command"]], cwd=self.folder, env=self.env, text=True
        )
        init, bisect = calls.splitlines()
        self.assertEqual(init, "/llama.cpp-source: init llama.cpp")
        self.assertTrue(bisect.startswith(": bisect b99 b101 --target llama.cpp --case pp8 "), bisect)
        self.assertIn("--config llama.cpp-source/tokpace.ini", bisect)

    def test_a_rate_limit_ends_a_bisection_and_skips_nothing(self):
        self.publish(98)
        self.publish(102, first_ms=100)
        for number in 99, 100, 101:
            self.site.routes[f"/repos/{LLAMA}/releases/tags/b{number}"] = (
                403,
                b"",
                {"X-RateLimit-Remaining": 0},
            )
        message = self.refused(["bisect", "llama.cpp@98", "llama.cpp@102", *UNTIL_SURE], "set GH_TOKEN")
        self.assertNotIn("Skipping", message)

    def test_a_history_is_in_the_order_of_the_releases(self):
        for number, first_ms in (100, 100), (99, 1):
            self.publish(number, first_ms=first_ms)
            self.tokpace("track", f"llama.cpp@{number}", *ONCE[:4], "--time", "10ms")
        (series,) = self.json("history", "--metric", "ttft_ms", "--from", 98)["series"]
        self.assertEqual(series["points"], 2)
        # A tracked figure is a scaled ratio, so it is only near the 100 ms of the later release.
        self.assertGreater(series["latest"], 30)

    def test_the_least_recently_used_downloads_make_room(self):
        for number in 98, 99:
            files = {"llama-server": server_script(), "filler": "x" * 700_000}
            self.site.publish(
                LLAMA, f"b{number}", {f"llama-b{number}-bin-ubuntu-{CPU}.tar.gz": tarball(files)}
            )
            self.tokpace("run", f"llama.cpp@{number}", *ONCE, "--cache-mb", 1)
        self.assertIn("Builds: 1, of 0.7 MB", self.tokpace("cache").stdout)

    def test_a_file_that_downloads_share_counts_once(self):
        for number in 98, 99, 100:
            files = {"llama-server": server_script(), "filler": "x" * 700_000}
            self.site.publish(
                LLAMA, f"b{number}", {f"llama-b{number}-bin-ubuntu-{CPU}.tar.gz": tarball(files)}
            )
            self.tokpace("run", f"llama.cpp@{number}", *ONCE)
        first, *others = self.folder.glob("cache/builds/**/filler")
        for other in others:
            other.unlink()
            other.hardlink_to(first)
        self.tokpace("run", "llama.cpp@99", *ONCE, "--cache-mb", 1)
        self.assertRegex(self.tokpace("cache").stdout, r"Builds: 3, of 0\.[78] MB")

    def test_a_target_of_the_project_wins_unless_a_source_is_named(self):
        self.write("tokpace.ini", f"[target llama.cpp]\nstart = {driver_command()}\n")
        self.refused(
            ["run", "llama.cpp@98"], "needs a git repository", "write llama.cpp,source=github@VERSION"
        )
        self.assertEqual(self.names("llama.cpp,source=github", "102"), ["102"])


class Conda(ReleaseTest):
    def test_the_next_source_is_taken_with_a_note_and_the_build_fits_the_gpu(self):
        builds = ("10", "cuda129_h1_0"), ("10", "cpu_mkl_h1_0"), ("9", "cpu_mkl_h1_0"), ("8", "cuda129_h1_0")
        packages = [
            {"version": v, "build": b, "fn": f"{v}-{b}.conda", "size": 12_000_000, "timestamp": 1767268800}
            for v, b in builds
        ]
        self.refused(["versions", "llama.cpp"], "source=github: fatal:", "micromamba is not installed")
        self.write("search.json", json.dumps({"result": {"pkgs": packages}}))
        self.program("server", server_script())
        self.program(
            "tools/micromamba",
            '#!/bin/sh\n[ "$1" = search ] && exec cat "$HERE/search.json"\necho "$@" >"$HERE/created"\n'
            'mkdir -p "$4/bin" "$CONDA_PKGS_DIRS" && cp "$HERE/server" "$4/bin/llama-server"\n'
            'head -c 2000000 /dev/zero >"$CONDA_PKGS_DIRS/package"',
        )
        first, _ = self.json("versions", "llama.cpp")["versions"]
        self.assertEqual(
            first, {"name": "9", "date": "2026-01-01", "file": "9-cpu_mkl_h1_0.conda", "bytes": 12_000_000}
        )
        self.assertEqual(self.names("llama.cpp,backend=cuda"), ["8", "10"])
        said = self.tokpace("run", "llama.cpp@10", *ONCE).stderr
        self.assertIn("come from conda-forge, and not from:\n  source=github", said)
        self.assertIn("Downloading 10-cpu_mkl_h1_0.conda (12 MB) from conda-forge", said)
        self.assertIn("llama.cpp==10[build=cpu*]", (self.folder / "created").read_text())
        self.assertIn("Builds: 2, of 2.0 MB", self.tokpace("cache").stdout)


class Pip(ReleaseTest):
    def setUp(self):
        super().setUp()
        self.program("server", server_script(dialect="vllm"))
        self.program(
            "tools/python3",
            '#!/bin/sh\ncase "$2 $3" in\n'
            '"pip index") echo "vllm (0.10.0)"; echo "Available versions: 0.10.0, 0.9.1, 0.9.post1, 0.9" ;;\n'
            '"venv env") mkdir -p env/bin && cp "$0" env/bin/ ;;\n'
            '"pip install") echo "$@" >"$HERE/installed"; cp "$HERE/server" env/bin/vllm ;;\nesac\n',
        )

    def test_pypi(self):
        self.assertEqual(self.names("vllm,backend=cuda"), ["0.9", "0.9.post1", "0.9.1", "0.10.0"])
        self.tokpace("run", "vllm,backend=cuda@v0.9.1", *ONCE)
        self.assertIn(" vllm==0.9.1", (self.folder / "installed").read_text())

    def test_wheels_are_found_by_commit_and_by_tag(self):
        commits = tagged_repository(
            self.folder / "github/vllm-project/vllm", [None, "v0.6.4", None, "v0.7.0"]
        )
        self.assertEqual(self.names("vllm,source=wheels"), commits[1:])
        self.assertEqual(self.names("vllm,source=wheels", f"{commits[2][:8]}..0.7.0"), commits[2:])
        wheels = [
            {
                "package_name": "vllm",
                "platform_tag": f"manylinux_2_28_{cpu}",
                "path": f"../../v%2Bcpu-{cpu}.whl",
            }
            for cpu in ("s390x", WHEEL_CPU)
        ]
        self.site.put_json(f"/{commits[3]}/cpu/vllm/metadata.json", wheels)
        self.tokpace("run", "vllm@0.7.0", *ONCE)
        wheel = f"{self.site.url}/{commits[3]}/v%2Bcpu-{WHEEL_CPU}.whl"
        self.assertIn(wheel, (self.folder / "installed").read_text().split())
        self.refused(["run", f"vllm@{commits[2]}", *ONCE], "names no wheel")


class Containers(ReleaseTest):
    def test_tags_are_paged_and_an_image_that_was_pulled_leaves_with_the_cache(self):
        def page(tags, headers=None):
            challenge = {"WWW-Authenticate": f'Bearer realm="{self.site.url}/token",service="ghcr.io"'}
            answer = 200, json.dumps({"tags": tags}).encode(), headers
            return lambda asked: answer if asked.get("Authorization") == "Bearer t" else (401, b"", challenge)

        tags = f"/v2/{LLAMA}/tags/list"
        self.site.put_json(f"/token?service=ghcr.io&scope=repository:{LLAMA}:pull", {"token": "t"})
        self.site.routes[f"{tags}?n=1000"] = page(
            ["server", "server-b10", "server-cuda-b10"], {"Link": f'<{tags}?last=x>; rel="next"'}
        )
        self.site.routes[f"{tags}?last=x"] = page(["server-cuda-b9", "light-cuda-b8"])
        self.program("server", server_script())
        self.program(
            "tools/docker",
            '#!/bin/sh\necho "$@" >>"$HERE/docker.log"\ncase "$1 $3" in\n'
            '"run "*) exec "$HERE/server" "$@" ;;\n'
            '"image --format") echo 3072000000 ;;\n"image "* | "container "*) exit 1 ;;\nesac\n',
        )
        target = "llama.cpp,source=container,backend=cuda"
        self.assertEqual(self.names(target), ["9", "10"])
        self.tokpace("run", f"{target}@9", *ONCE)
        self.assertIn("Builds removed: 1, of 3072.", self.tokpace("cache", "--clear").stdout)
        calls = {line.split()[0]: line for line in (self.folder / "docker.log").read_text().splitlines()}
        image = f"ghcr.io/{LLAMA}:server-cuda-b9"
        self.assertEqual((calls["pull"], calls["rmi"]), (f"pull {image}", f"rmi -- {image}"))
        for part in (
            "--gpus all",
            "LLAMA_ARG_HOST=127.0.0.1",
            ".gguf:ro",
            f"--entrypoint /app/llama-server {image}",
        ):
            self.assertIn(part, calls["run"])
        self.assertIn(f"--name {calls['rm'].split()[-1]} ", calls["run"])


class Programs(ReleaseTest):
    def test_two_programs_are_compared_by_their_paths_with_their_own_libraries(self):
        self.program(
            "old@1/bin/llama-server", server_script().replace("\n", '\necho "$LD_LIBRARY_PATH" >seen\n', 1)
        )
        self.write("old@1/bin/libllama.so.0", "")
        self.program("new {x}/llama-server-new", server_script(first_ms=100))
        paths = ["old@1/bin/llama-server", "new {x}/llama-server-new"]
        report = self.json("compare", *paths, *UNTIL_SURE, status=1)
        self.assertEqual([target["target"] for target in report["targets"]], paths)
        self.assertEqual((self.folder / "seen").read_text().strip().split(":")[0], f"{self.folder}/old@1/bin")
        self.program("other/thing", "#!/bin/sh\n")
        self.refused(["compare", "other/thing", "other/thing"], "no preset starts", "llama-server")
        self.refused(["versions", paths[0]], "is a program, so it has no versions")

    def test_only_a_variable_that_a_fetch_can_read_fetches_again(self):
        def fetches(*env):
            lines = "".join(f"env = {line}\n" for line in env)
            self.write(
                "tokpace.ini",
                f'[target r]\nfetch = echo {{version}} "$FLAVOUR"\n{lines}start = {driver_command()}\n',
            )
            return "Fetching" in self.tokpace("run", "r@1", *ONCE).stderr

        tries = [], ["THREADS=2"], ["FLAVOUR=a"], ["FLAVOUR=a", "THREADS=4"], ["CMAKE_ARGS=-DX"]
        self.assertEqual([fetches(*env) for env in tries], [True, False, True, False, True])


unittest.main()
