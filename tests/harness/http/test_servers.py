"""Servers at a URL, against mocks."""

import os
import socket
import ssl
import subprocess
import unittest

from support.programs import TINY, ProgramTest, codes
from support.server import serve

KEY = "sk-not-for-the-store"


class ServerTest(ProgramTest):
    def measure(self, url, *args, case="pp64+tg8", **options):
        return self.json("run", url, "--case", case, "--samples", 3, *args, **options)

    def fails(self, url, *causes, args=()):
        message = self.refused(["run", url, "--case", "pp16+tg8", *args], *causes)
        self.assertEqual(self.query("SELECT count(*) FROM samples WHERE NOT warmup"), [(0,)])
        return message


class Detection(ServerTest):
    def test_each_dialect_is_named_and_gets_its_own_requests(self):
        rows = {
            "llama-server": (
                "b42-abc",
                "/v1/completions",
                {"cache_prompt": False, "ignore_eos": True, "top_k": 0},
            ),
            "vllm": ("0.20.1", "/v1/completions", {"ignore_eos": True, "top_k": -1, "repetition_penalty": 1}),
            "sglang": ("0.5.9", "/v1/completions", {"ignore_eos": True, "top_k": -1}),
            "mistral.rs": ("0.9.5", "/v1/chat/completions", {"ignore_eos": True}),
            "localai": ("v4.1", "/v1/chat/completions", {"ignore_eos": True}),
            "spice.ai": (None, "/v1/chat/completions", {"stream_options": {"include_usage": True}}),
            "ollama": ("0.24.0", "/api/generate", {"raw": True, "truncate": False}),
        }
        for dialect, (version, path, members) in rows.items():
            with self.subTest(dialect):
                mock = serve(self, dialect=dialect)
                report = self.measure(mock.url, case="tg32:sampled")
                target = report["targets"][0]
                self.assertEqual(
                    (target["engine"], target["version"], target["model"]), (dialect, version, "m")
                )
                self.assertEqual(target["kind"], "ollama" if dialect == "ollama" else "openai")
                self.assertEqual(mock.requests[-1] | members | {"path": path}, mock.requests[-1])
                self.assertNotIn("hidden-setting", str(report))
        self.assertEqual(target["settings"]["route"], "/api/generate")

    def test_effective_settings_are_stored(self):
        self.measure(serve(self, dialect="ollama", models=["m:latest"]).url)
        self.assertEqual(self.query("SELECT json_extract(settings, '$.size_vram') FROM targets"), [(0,)])

    def test_the_url_and_the_options_choose_the_route(self):
        mock = serve(self, dialect="ollama")
        for suffix, args, path in (
            ("/v1/", (), "/v1/chat/completions"),
            ("/v1/completions", (), "/v1/completions"),
            ("/api/generate", (), "/api/generate"),
            ("", ("--kind", "openai"), "/v1/chat/completions"),
            ("", ("--api", "completions"), "/v1/completions"),
        ):
            self.measure(mock.url + suffix, *args, case="pp4")
            self.assertEqual(mock.requests[-1]["path"], path)
        plain = serve(self)
        self.measure(plain.url, "--kind", "ollama", case="pp4")
        self.assertEqual(plain.requests[-1]["path"], "/api/generate")
        self.refused(["run", plain.url, "--kind", "driver"], "choose from openai, ollama")

    def test_a_server_without_chat_or_extensions_is_still_measured(self):
        mock = serve(self, routes=["/v1/completions"])
        self.assertEqual(self.measure(mock.url)["targets"][0]["settings"]["route"], "/v1/completions")
        self.assertIs(
            self.measure(serve(self, strict=True).url)["targets"][0]["settings"]["extensions"], False
        )

    def test_one_of_several_models_must_be_named(self):
        mock = serve(self, models=["a", "org/b"])
        self.fails(mock.url, "--model", "a, org/b")
        self.assertEqual(self.measure(mock.url, "--model", "org/b")["results"][0]["model"], "org/b")
        self.write(
            "tokpace.ini", f'[target s]\nurl = {mock.url}\nmodel = a\nbody = {{"user": "me", "seed": null}}'
        )
        self.measure("s")
        self.assertEqual([mock.requests[-1].get(key) for key in ("model", "user", "seed")], ["a", "me", None])

    def test_a_name_that_the_server_ignores_is_pointed_out(self):
        self.assertIn(
            "model-unlisted", codes(self.measure(serve(self, any_model=True).url, "--model", "other"))
        )

    def test_a_model_file_for_another_target_is_not_taken_for_a_name(self):
        report = self.measure(serve(self).url, "engine", "--model", TINY)
        self.assertEqual([result["model"] for result in report["results"]], ["m", TINY])


class Prompts(ServerTest):
    def test_lengths_are_reached_by_tokenizer_or_usage_with_the_template_counted(self):
        for dialect, api in (("llama-server", "completions"), ("llama-server", "chat"), ("plain", "chat")):
            mock = serve(self, dialect=dialect, template_tokens=30)
            for length in (50, 512, 3000):
                report = self.measure(mock.url, "--api", api, case=f"pp{length}")
                request = mock.requests[-1]
                words = (
                    len(request["prompt"].split())
                    if "prompt" in request
                    else len(request["messages"][0]["content"].split()) + 30
                )
                self.assertLessEqual(abs(words - length), 0.02 * length)
                self.assertNotIn("prompt-length", codes(report))
        self.assertIn("prompt-length", codes(self.measure(mock.url, case="pp8")))

    def test_a_wrong_length_is_put_down_to_the_template_only_on_a_chat_route(self):
        mock = serve(self, dialect="plain", added_tokens=30)
        for api in "chat", "completions":
            findings = self.measure(mock.url, "--api", api, case="pp8")["findings"]
            (remedy,) = [each["remedy"] for each in findings if each["code"] == "prompt-length"]
            self.assertEqual("chat template" in remedy, api == "chat", remedy)

    def test_no_prompt_hits_the_cache_even_when_two_targets_are_one_server(self):
        mock = serve(self, cache="reported")
        report = self.measure(mock.url, mock.url + "/v1/completions")
        self.assertEqual(codes(report), set())
        self.assertEqual(
            self.query("SELECT count(*), max(cached_tokens) FROM samples WHERE NOT warmup"), [(6, 0)]
        )

    def test_targets_get_the_same_text_after_their_own_first_word(self):
        mocks = serve(self), serve(self, stop_after=2)
        report = self.measure(mocks[0].url, mocks[1].url)
        first, second = (mock.requests[-1]["messages"][0]["content"].partition("-") for mock in mocks)
        self.assertEqual((first[0] != second[0], first[2]), (True, second[2]))
        self.assertNotIn("e2e_ms", report["results"][1]["ratios"])

    def test_a_cache_hit_is_found_and_gives_no_prompt_figure(self):
        for cache in ("reported", "silent"):
            mock = serve(self, cache=cache, prompt_token_ms=6 * (cache == "silent"), dialect="llama-server")
            self.assertNotIn("cache-hit", codes(self.measure(mock.url, "--seed", 5)))
            report = self.measure(mock.url, "--seed", 5)
            self.assertIn("cache-hit", codes(report))
            self.assertIn("cache", report["results"][0]["absent"]["ttft_ms"])
            self.assertIn("gen_tps", report["results"][0]["metrics"])

    def test_a_templates_opening_is_not_counted_as_read_where_a_cache_keeps_it_silently(self):
        """The template has 24 tokens before the text and 5 after it."""
        for dialect in ("localai", "spice.ai", "plain"):
            self.measure(serve(self, dialect=dialect, template_tokens=29, turn_tokens=5).url)
        counts = "SELECT cached_tokens, count(*) FROM samples WHERE NOT warmup GROUP BY 1"
        self.assertEqual(self.query(counts), [(None, 3), (24, 6)])

    def test_the_limit_of_tokens_has_the_name_that_the_server_takes(self):
        for mock in (
            serve(self, dialect="spice.ai"),
            serve(self, limit_key="max_completion_tokens", strict=True),
        ):
            self.measure(mock.url)
            self.assertEqual(mock.requests[-1]["max_completion_tokens"], 8)
            self.assertNotIn("max_tokens", mock.requests[-1])

    def test_depth_is_timed_only_where_the_server_reports_the_kept_context(self):
        result = self.measure(serve(self, cache="reported").url, case="pp50+tg8@d400")["results"][0]
        self.assertIn("prompt_tps", result["metrics"])
        for (tokens,) in self.query("SELECT prompt_tokens FROM samples WHERE block_no = 0"):
            self.assertAlmostEqual(tokens, 50, delta=5)
        result = self.measure(serve(self, cache="silent").url, case="pp50+tg8@d400")["results"][0]
        self.assertIn("context", result["absent"]["ttft_ms"])
        self.assertIn("gen_tps", result["metrics"])


class Replies(ServerTest):
    def test_times_are_those_of_the_stream(self):
        report = self.measure(serve(self, first_ms=300, token_ms=100, lingers=True).url, case="pp16+tg3")
        metrics = {name: figure["value"] for name, figure in report["results"][0]["metrics"].items()}
        self.assertTrue(300 <= metrics["ttft_ms"] <= metrics["e2e_ms"] - 100, metrics)
        self.assertLessEqual({"load_ms", "rss_mb", "cpu_util_pct"}, set(report["results"][0]["absent"]))

    def test_a_reply_that_is_not_streamed_gives_only_its_whole_time(self):
        for dialect in ("plain", "ollama"):
            result = self.measure(serve(self, streams=False, dialect=dialect).url)["results"][0]
            self.assertEqual(set(result["metrics"]), {"e2e_ms"})
            self.assertEqual(result["absent"]["ttft_ms"], "the reply was not streamed")

    def test_unstreamed_servers_are_compared_by_that(self):
        quick, slow = serve(self, streams=False), serve(self, streams=False, token_ms=20)
        report = self.json("compare", quick.url, slow.url, "--case", "pp16+tg8", "--budget", 30, status=1)
        self.assertEqual(
            [(row["metric"], row["pairing_reason"]) for row in report["rows"]],
            [("e2e_ms", "head is a URL"), ("broken_pct", "head is a URL")],
        )

    def test_a_timer_of_libcurl_that_has_run_does_not_keep_it_busy(self):
        # Its limit for connecting is --timeout, and passes in the middle of this stream.
        suite = self.write("s.ini", "[case tg25@c1]\nrequests = 1\nwarmup = 0")
        self.tokpace("run", serve(self, token_ms=100).url, "--timeout", 1, "--samples", 1, "--suite", suite)
        self.assertLess(self.query("SELECT max(client_share) FROM samples")[0][0], 0.3)

    def test_rates_without_usage_are_marked_as_estimates(self):
        mock = serve(self, usage=False)
        report = self.measure(mock.url)
        metrics = report["results"][0]["metrics"]
        self.assertEqual((metrics["gen_tps"]["estimated"], metrics["ttft_ms"]["estimated"]), (True, False))
        self.assertIn("estimated-tokens", codes(report))
        self.assertIn("how many", report["results"][0]["absent"]["prompt_tps"])
        self.assertRegex(self.tokpace("run", mock.url, "--case", "tg8", "--samples", 1).stdout, r"~\d")

    def test_an_early_end_uses_the_real_count_and_warns(self):
        self.assertIn("output-length", codes(self.measure(serve(self, stop_after=5).url)))
        self.assertEqual(self.query("SELECT DISTINCT tokens FROM samples WHERE NOT warmup"), [(5,)])


class Failures(ServerTest):
    def test_a_refused_connection(self):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            self.fails(f"http://127.0.0.1:{unused.getsockname()[1]}", "refused")

    def test_statuses(self):
        self.fails(serve(self, key=KEY).url, "401", "set TOKPACE_API_KEY")
        self.fails(serve(self, routes=[]).url, "404", "check the URL")
        self.fails(serve(self).url, "404", "'other' not found", args=("--model", "other"))
        self.fails(serve(self, fault=429).url, "429", "Retry-After: 7", "slow down")
        self.fails(
            serve(self, loading_s=1000).url,
            "not ready after 1 s",
            "503",
            "Loading model",
            args=("--timeout", 1),
        )

    def test_a_server_that_is_loading_is_awaited(self):
        self.assertIn("gen_tps", self.measure(serve(self, loading_s=1).url)["results"][0]["metrics"])

    def test_broken_streams(self):
        for dialect in ("plain", "ollama"):
            self.fails(serve(self, dialect=dialect, fault="cut").url, "the stream was cut")
            self.fails(serve(self, dialect=dialect, fault="closed").url, "the stream was cut")
            self.fails(serve(self, dialect=dialect, fault="error").url, "out of memory")
        self.fails(serve(self, fault="stall").url, "no token for 2 s", args=("--timeout", 2))

    def test_a_quick_side_that_fails_now_and_then_is_an_error(self):
        base, head = serve(self, token_ms=20), serve(self, fault="error", fault_every=5)
        report = self.json("compare", base.url, head.url, "--case", "tg8", status=2)
        self.assertIn("out of memory", report["error"])
        self.assertNotIn("verdict", report)


class Trust(ServerTest):
    def everything_written(self):
        return b"".join(path.read_bytes() for path in self.folder.rglob("*") if path.is_file())

    def test_a_key_is_sent_and_never_kept(self):
        mock = serve(self, key=KEY)
        self.write("tokpace.ini", f"[target s]\nurl = {mock.url}\nkey_env = MINE\n")
        self.refused(["run", "s"], "key_env", "not set")
        for target, variable in ((mock.url, "TOKPACE_API_KEY"), (mock.url, "OPENAI_API_KEY"), ("s", "MINE")):
            self.env[variable] = KEY
            self.assertNotIn(KEY, str(self.measure(target)))
            self.env[variable] = KEY + "-wrong"
            self.assertNotIn(KEY, self.refused(["run", target], "401", variable, "***"))
            del self.env[variable]
        self.assertNotIn(KEY.encode(), self.everything_written())

    def test_a_proxy_variable_does_not_catch_loopback(self):
        proxy, mock = serve(self), serve(self)
        self.env |= {
            "http_proxy": proxy.url,
            "all_proxy": proxy.url,
            "ALL_PROXY": proxy.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        self.measure(mock.url)
        self.measure(mock.url.replace("127.0.0.1", "localhost"))
        self.assertEqual(proxy.authorizations, set())

    def test_tls_is_verified(self):
        certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            [*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        mock = serve(self, context)
        self.fails(mock.url, "certificate")
        self.env = {k: v for k, v in self.env.items() if "CA_BUNDLE" not in k} | {
            "SSL_CERT_FILE": os.fspath(certificate)
        }
        self.assertIn("gen_tps", self.measure(mock.url)["results"][0]["metrics"])
        self.refused(["run", mock.url.replace("127.0.0.1", "localhost")], "localhost", "name")


unittest.main()
