"""Servers that tokpace starts and stops, the bundled engine's three ways, and the presets."""

import signal
import sys
import unittest

from support.loopback import free_port
from support.programs import TINY, ProgramTest, codes, driver, server_command, state_of, wait_for
from support.server import serve

QUICK = "--case", "pp16+tg8", "--samples", 3


class Life(ProgramTest):
    def define(self, start, *keys):
        self.write("tokpace.ini", "\n".join(["[target s]", "kind = openai", f"start = {start}", *keys]))

    def pids(self):
        return [int(word) for word in (self.folder / "pids").read_text().split()]

    def test_it_is_started_awaited_set_up_and_stopped(self):
        keys = (
            "env = PORT={port}",
            "ready = /v1/models",
            "setup = echo up {port} >>life",
            "stop = echo down $PORT >>life",
        )
        self.define("echo $$ >>pids; exec " + server_command("$PORT", loading_s=0.2), *keys)
        metrics = self.json("run", *QUICK)["results"][0]["metrics"]
        self.assertGreater(metrics["load_ms"]["value"], 200)
        self.assertIn("rss_mb", metrics)
        life = [line.split() for line in (self.folder / "life").read_text().splitlines()]
        self.assertEqual(life, [[word, port] for _, port in life[::2] for word in ("up", "down")])
        self.assertEqual([state_of(pid) for pid in self.pids()], ["X"] * (len(life) // 2))

    def test_ctrl_c_still_runs_the_stop_command(self):
        self.define(server_command(fault="stall"), "setup = touch up", "stop = touch down")
        process = self.start("tokpace", "run")
        wait_for((self.folder / "up").exists, "the setup")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assertTrue((self.folder / "down").exists())

    def test_failures_name_their_cause(self):
        taken = serve(self)
        for start, keys, causes in (
            (
                "echo no such model >&2; exit 3 # {port}",
                (),
                ("status 3 before it was ready", "no such model"),
            ),
            ("true {port}", (), ("status 0 before it was ready",)),
            ("sleep 100 # {port}", ("start_timeout = 1s",), ("not ready after 1 s",)),
            (server_command(), ("ready = /nowhere", "start_timeout = 2s"), ("/nowhere answered HTTP 404",)),
            (server_command(), ("setup = echo no room; false",), ("setup command failed", "no room")),
            (server_command(fault="die"), (), ("status 9 during a request",)),
            ("sleep 100", (f"url = {taken.url}",), ("is in use",)),
            ("serve", (), ("tokpace.ini:1", "{port}")),
            (server_command(), ("body = [",), ("not a JSON object",)),
            (server_command(), ("api = chats",), ("did you mean 'chat'?",)),
            (server_command(), ("api = v2",), ("chat, completions",)),
            (server_command(), ("ready = curl localhost",), ("tokpace.ini:4", "path")),
        ):
            with self.subTest(causes):
                self.define(start, *keys)
                self.refused(["run", *QUICK], *causes)
        self.assertEqual(taken.authorizations, set())
        self.write("tokpace.ini", "[target s]\nstart = x\nsetup = y")
        self.refused(["run"], "tokpace.ini:3", "kind = openai")

    def test_a_server_whose_worker_has_died_is_not_awaited(self):
        dump = "ggml.cpp:22: GGML_ASSERT(prev != handler) failed\n" + "rax 0x0\n" * 500
        died = 'level=ERROR msg="llama runner terminated"'
        self.define(server_command(dialect="ollama", dying_words=dump + died))
        self.refused(["run", *QUICK], "holds its model has died", "GGML_ASSERT(prev != handler)")
        restarts = died + '\nlevel=INFO msg="starting runner"'
        self.define(server_command(dialect="ollama", dying_words=restarts), "start_timeout = 5s")
        self.refused(["run", *QUICK], "timed out")

    def test_two_servers_without_a_tokenizer_get_the_same_prompts(self):
        self.define(server_command(uneven_words=True))
        cases = (f"--case=pp{size}" for size in (12, 14, 16, 18))
        self.tokpace(
            "compare", "s", "s", *cases, "--budget", "100ms", "--pairing", "alternating", status=None
        )
        first = "SELECT prompt_tokens, min(sent) FROM samples WHERE target_no = {} GROUP BY case_no"
        base, head = ([tokens for tokens, _ in self.query(first.format(target))] for target in (0, 1))
        self.assertEqual((len(base), base), (4, head))

    def test_a_key_that_the_server_prints_leaves_its_log(self):
        self.env["TOKPACE_API_KEY"] = "printed-by-the-server"
        self.tokpace("run", "openai:" + server_command(), *QUICK)
        log = next(self.folder.glob("cache/logs/*")).read_text()
        self.assertIn("'TOKPACE_API_KEY': '***'", log)

    def test_a_container_is_never_sliced_and_has_no_memory_figure(self):
        self.write("docker", '#!/bin/sh\nshift\n"$@" &\n').chmod(0o755)
        self.define("./docker run " + server_command(), "stop = touch down")
        report = self.json("compare", "s", "s", "--case", "tg4", "--budget", 1, status=None)
        self.assertEqual(
            (report["rows"][0]["pairing"], report["rows"][0]["pairing_reason"]),
            ("alternating", "head runs in a container"),
        )
        self.assertIn("rss_mb", report["results"][0]["absent"])
        self.refused(
            ["compare", "s", "s", "--case", "tg4", "--pairing", "sliced"], "container", "cannot be sliced"
        )

    def test_two_servers_with_one_port_are_loaded_one_at_a_time(self):
        port = free_port()
        self.define(server_command(port), f"url = http://127.0.0.1:{port}")
        report = self.json("compare", "s", "s", "--case", "tg4", "--budget", 1, status=None)
        self.assertEqual(report["rows"][0]["pairing"], "restarting")
        report = self.json("run", "s", "s", *QUICK)
        self.assertIn("not-interleaved", codes(report))
        self.assertEqual(
            [("ratios" in result, result["requests"]) for result in report["results"]], [(False, 3)] * 2
        )


class SideBySide(ProgramTest):
    def test_targets_take_turns_and_get_ratios_to_the_first(self):
        targets = [serve(self, token_ms=10).url, serve(self, token_ms=100).url, driver()]
        results = self.json("run", *targets, *QUICK)["results"]
        self.assertEqual(results[0]["ratios"], {})
        self.assertLess(results[1]["ratios"]["gen_tps"]["value"], 0.5)
        order = [row[0] for row in self.query("SELECT target_no FROM samples WHERE NOT warmup ORDER BY sent")]
        self.assertEqual(order, [0, 1, 2, 1, 2, 0, 2, 0, 1])
        table = self.tokpace("run", *targets[:2], *QUICK).stdout
        self.assertRegex(
            table,
            r"(?s)A: http.*B: http.*against A.*pp16\+tg8 +B +generation +[\d.]+ times slower.*pp16\+tg8 +A ",
        )


class ThreeWays(ProgramTest):
    def test_each_way_is_measured_at_the_asked_lengths(self):
        report = self.json(
            "run",
            "engine,via=direct/http/rpc",
            "engine,via=rpc,workers=2",
            "--model",
            TINY,
            "--case",
            "pp100+tg8",
            "--samples",
            2,
        )
        self.assertEqual(
            [target["kind"] for target in report["targets"]], ["driver", "openai", "driver", "driver"]
        )
        self.assertEqual(
            [result["engine_counters"].get("rpc_round_trips") for result in report["results"]],
            [None, None, 8, 16],
        )
        for prompt_tokens, tokens in self.query("SELECT prompt_tokens, tokens FROM samples WHERE NOT warmup"):
            self.assertEqual((abs(prompt_tokens - 100) <= 2, tokens), (True, 8))
        drivers = "samples WHERE NOT warmup AND target_no != 1"
        hashes = self.query(f"SELECT count(DISTINCT output_hash) FROM {drivers} GROUP BY prompt_no")
        self.assertEqual(hashes, [(1,), (1,)])
        self.refused(["run", "engine,via=pigeon"], "direct, http, rpc")

    def test_a_server_can_be_sliced(self):
        args = (
            "engine,via=http",
            "engine,via=http,isa=portable",
            "--model",
            TINY,
            "--case",
            "pp64+tg16",
            "--pairing",
            "sliced",
        )
        report = self.json("compare", *args, "--budget", 3, status=None)
        self.assertEqual({row["pairing"] for row in report["rows"]}, {"sliced"})
        self.assertGreater(report["rows"][0]["pairs"], 0)


class Presets(ProgramTest):
    MARKS = (
        ("llama.cpp", "include/llama.h"),
        ("ollama", "server/routes.go"),
        ("llama-cpp-python", "llama_cpp/server/app.py"),
        ("mistral.rs", "mistralrs-core/Cargo.toml"),
        ("localai", "cmd/local-ai/main.go"),
        ("spice.ai", "bin/spiced/Cargo.toml"),
        ("vllm", "vllm/sampling_params.py"),
        ("sglang", "python/sglang/launch_server.py"),
    )

    def test_each_loads_and_starts_its_program_with_no_placeholder_left(self):
        for program in ("llama-server", "ollama", "python3", "mistralrs", "local-ai", "spiced", "vllm"):
            self.write(f"bin/{program}", '#!/bin/sh\necho "started: $OLLAMA_HOST $*" >&2\nexit 7\n').chmod(
                0o755
            )
        self.env["PATH"] = f"{self.folder}/bin:/usr/bin:/bin"
        for name, _ in self.MARKS:
            self.tokpace("init", name.upper().replace(".", ""), "--force", "--model", TINY)
            self.assertNotIn("\nbuild", (self.folder / "tokpace.ini").read_text())
            self.assertRegex(
                self.refused(["run"], f"{name}: the server exited with status 7"),
                r"started: [^{]*\d{4,5}[^{]*$",
            )

    def test_ollamas_model_has_the_context_and_the_threads(self):
        self.env["PATH"] = f"{self.folder}/bin:{self.env['PATH']}"
        server = server_command("${OLLAMA_HOST#*:}", dialect="ollama", any_model=True)
        script = f'#!/bin/sh\ncase $1 in serve) exec {server};; create) cp "$4" "$2.made";; *) false;; esac'
        self.write("bin/ollama", script).chmod(0o755)
        self.tokpace("init", "ollama", "--model", TINY)
        self.tokpace("run", "ollama,context=512,threads=1/2", *QUICK)
        self.assertEqual(
            sorted(path.read_text().splitlines()[1:] for path in self.folder.glob("*.made")),
            [["PARAMETER num_ctx 512", f"PARAMETER num_thread {threads}"] for threads in (1, 2)],
        )

    def test_vllm_takes_tools_and_is_asked_for_timers_only_if_it_has_them(self):
        self.env["PATH"] = f"{self.folder}/bin:/usr/bin:/bin"
        timers = "--enable-per-request-metrics"
        for offered in (timers, ""):
            script = f'#!/bin/sh\n[ "$2" != --help=all ] || exec echo {offered}\n'
            script += 'echo "started: $VLLM_NO_USAGE_STATS $*" >&2\nexit 7\n'
            self.write("bin/vllm", script).chmod(0o755)
            self.tokpace("init", "vllm", "--force", "--model", TINY)
            self.assertRegex(
                self.refused(["run"], "the server exited with status 7"),
                rf"started: 1 .* --enable-auto-tool-choice --tool-call-parser hermes ?{offered}\s*$",
            )

    def test_init_says_whether_the_engine_is_there(self):
        (self.folder / "bin").mkdir()
        (self.folder / "bin/python3").symlink_to(sys.executable)
        self.env |= {"PATH": f"{self.folder}/bin", "PYTHONPATH": f"{self.folder}/modules"}
        for name, lack, path in (
            ("ollama", "ollama is not on the PATH", "bin/ollama"),
            ("sglang", "python3 has no module sglang", "modules/sglang/__init__.py"),
        ):
            self.assertIn(
                f"But {name} is not installed: {lack}", self.tokpace("init", "--force", name).stdout
            )
            self.write(path, "").chmod(0o755)
            found = self.folder / path.removesuffix("/__init__.py")
            self.assertIn(f"as it is installed at {found}.", self.tokpace("init", "--force", name).stdout)
        self.write("server/routes.go", "")
        self.assertIn("once these are on the PATH: go, cmake, c++.", self.tokpace("init", "--force").stdout)

    def test_a_source_tree_is_recognised_and_built(self):
        for name, mark in self.MARKS:
            path = self.write(mark, "")
            self.assertIn(f"{name}, built from this source tree", self.tokpace("init", "--force").stdout)
            self.assertRegex(
                (self.folder / "tokpace.ini").read_text(), rf"\[target {name}\]\n(#.*\n)*build = "
            )
            self.tokpace("suites")
            path.unlink()
        self.refused(["init", "--force", "olama"], "did you mean 'ollama'")

    def test_a_url_or_a_command_with_a_port_makes_a_server(self):
        for args in (("--url", serve(self).url), ("--start", server_command())):
            self.tokpace("init", "--force", *args)
            self.assertEqual(self.json("run", *QUICK)["targets"][0]["kind"], "openai")


unittest.main()
