"""The workloads embeddings, vision and swap, against a mock in which each fault can be planted."""

import base64
import json
import struct
import unittest
import zlib

from support.chat_server import IMAGE_TOKENS, images_of, serve_chat
from support.programs import ProgramTest, causes, codes, driver
from support.workloads import WorkloadTest, figures, gated


def decode_png(encoded):
    """The width, the height and the filtered rows of an RGB image, by the format's specification."""
    data = base64.b64decode(encoded, validate=True)
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    at, packed = 8, b""
    while at < len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        packed += data[at + 8 : at + 8 + length] if kind == b"IDAT" else b""
        at += length + 12
    return *struct.unpack_from(">II", data, 16), zlib.decompress(packed)


class Embeddings(WorkloadTest):
    def test_a_model_that_cannot_generate_gets_the_right_requests(self):
        for ollama, members in (
            (False, {"path": "/v1/embeddings", "encoding_format": "float"}),
            (True, {"path": "/api/embed", "truncate": False}),
        ):
            mock = serve_chat(self, ollama=ollama, generates=False)
            keys = "inputs = 5", "shortest_tokens = 20", "message_tokens = 100"
            report = self.run_case(mock.url, "embeddings", *keys)
            inputs = mock.requests[-1].pop("input")
            self.assertEqual(mock.requests[-1], {"model": "m"} | members)
            lengths = [len(each.split()) for each in inputs]
            self.assertEqual((len(set(lengths)), len({each.split("-")[0] for each in inputs})), (5, 5))
            self.assertGreater(max(lengths), 4 * min(lengths))
            found = figures(report["results"][0])
            self.assertAlmostEqual(found["inputs_per_s"] * found["e2e_ms"] / 1000, 5, places=3)
            self.assertAlmostEqual(found["input_tps"] * found["e2e_ms"] / 1000, sum(lengths), places=1)
            self.assertEqual(("ttft_ms" in found, codes(report)), (False, set()))

    def test_a_comparison_asks_only_for_vectors(self):
        mocks = serve_chat(self, generates=False), serve_chat(self, generates=False, prompt_token_ms=3)
        self.write("one.ini", "[case embeddings]\ninputs = 2\nmessage_tokens = 16")
        arguments = "compare", mocks[0].url, mocks[1].url, "--suite", "one.ini", "--budget", 2
        report = self.json(*arguments, status=1)
        self.assertIn(("embeddings", "inputs_per_s"), gated(report, "slower"))
        self.assertIn("embeddings:endurance", json.dumps(report))
        self.assertEqual({each["path"] for mock in mocks for each in mock.requests}, {"/v1/embeddings"})

    def test_unsound_or_missing_vectors_are_never_a_pass(self):
        for vectors, words in (
            ("nan", "have an unsound vector"),
            ("one", "1 vectors for 8 inputs"),
            ("refused", "base serves embeddings, and head cannot"),
        ):
            quick = {"prompt_token_ms": 0}
            report = self.compare(quick, quick | {"vectors": vectors}, "embeddings", status=1)
            self.assertEqual(report["verdict"], "broken")
            self.assertIn(words, report["summary"])
        report = self.run_case(serve_chat(self, vectors="nan").url, "embeddings")
        self.assertEqual(codes(report), {"no-valid-reply"})


class Vision(WorkloadTest):
    def test_images_are_new_pngs_in_each_apis_form(self):
        for ollama in False, True:
            mock = serve_chat(self, ollama=ollama, image_ms=100)
            keys = "images = 2", "image_size = 130", "reply_tokens = 2"
            self.write("one.ini", "\n".join(["[case vision]", *keys]))
            result = self.json("run", mock.url, "--suite", "one.ini", "--samples", 1)["results"][0]
            self.assertEqual("images" in mock.requests[-1]["messages"][0], ollama)
            images = [decode_png(each) for request in mock.requests for each in images_of(request)]
            self.assertEqual(len(set(images)), 4)
            self.assertEqual(
                {(width, height, len(rows)) for width, height, rows in images}, {(130, 130, 50830)}
            )
            text, image = (step["ttft_ms"] for step in result["steps"])
            self.assertAlmostEqual(figures(result)["image_ms"], (image - text) / 2, places=2)
            self.assertEqual(figures(result)["image_tokens"], IMAGE_TOKENS)

    def test_two_targets_at_one_url_do_not_share_an_image(self):
        mock = serve_chat(self)
        self.write("one.ini", "[case vision]\nimage_size = 128\nreply_tokens = 2")
        self.json("run", mock.url, f"{mock.url}/v1", "--suite", "one.ini", "--samples", 1)
        self.assertEqual(len({each for request in mock.requests for each in images_of(request)}), 4)

    def test_a_head_that_drops_or_refuses_images_is_broken_and_not_faster(self):
        self.write("one.ini", "[suite]\nendurance = no\n[case vision]\nimage_size = 128\nreply_tokens = 2")
        for base, head, status, words in (
            ("read", "ignored", 1, "base serves vision, and head cannot: it ignores images"),
            ("read", "refused", 1, "base serves vision, and head cannot: a request failed"),
            ("ignored", "ignored", 3, "base cannot serve it: it ignores images"),
        ):
            urls = (serve_chat(self, images=images, first_ms=100).url for images in (base, head))
            report = self.json("compare", *urls, "--suite", "one.ini", status=status)
            self.assertIn(words, json.dumps(report))

    def test_a_head_that_is_slow_to_drop_images_is_broken_too(self):
        self.write("one.ini", "[suite]\nendurance = no\n[case vision]\nimage_size = 128\nreply_tokens = 2")
        urls = (serve_chat(self, images=images, image_ms=70).url for images in ("read", "ignored"))
        report = self.json("compare", *urls, "--suite", "one.ini", "--budget", 3, status=1)
        self.assertEqual(report["verdict"], "broken")


class Swap(WorkloadTest):
    TWO = {"models": ["m", "n"], "load_ms": 200}

    def swap(self, mock, *keys):
        self.write(
            "tokpace.ini",
            f"[target mine]\nkind = {'ollama' if mock.ollama else 'openai'}\n"
            f"url = {mock.url}\nserved_model = m\n",
        )
        return self.run_case("mine", "swap@models", *keys)

    def test_models_that_push_each_other_out_are_named(self):
        for settings, certainty in (
            ({"ollama": True}, "proven"),
            ({}, "proven"),
            ({"reports_loaded": False, "load_ms": 300}, "suspected"),
        ):
            mock = serve_chat(self, most_loaded=1, **self.TWO | settings)
            report = self.swap(mock)
            self.assertEqual([each["model"] for each in mock.requests[-5:]], list("mmnnm"))
            self.assertEqual(figures(report["results"][0])["reloads"], 2)
            self.assertEqual(causes(report)["model-reloads"]["certainty"], certainty)
            remedy = "OLLAMA_MAX_LOADED_MODELS" if mock.ollama else "--models-max"
            self.assertIn(remedy, causes(report)["model-reloads"]["remedy"])

    def test_a_first_load_is_no_reload(self):
        report = self.swap(serve_chat(self, **self.TWO))
        found = figures(report["results"][0])
        self.assertEqual((found["reloads"], found["reload_ms"], codes(report)), (0, 0, set()))

    def test_the_second_model_is_never_guessed_or_taken_on_trust(self):
        three = serve_chat(self, models=["m", "n", "o:latest"])
        for mock, keys, reason in (
            (serve_chat(self), ["other_model = n"], "it lists no second model"),
            (three, [], "name the second with the suite's key other_model: m, n, o:latest"),
            (three, ["other_model = m"], "'m' is not a second model"),
            (three, ["other_model = x"], "'x' is not a second model"),
        ):
            self.assertIn(reason, self.swap(mock, *keys)["skipped_cases"][0]["reason"])
            self.assertEqual({each["model"] for each in mock.requests}, {"m"})
        self.swap(three, "other_model = o")
        self.assertEqual(three.requests[-2]["model"], "o:latest")

    def test_a_head_that_unloads_in_a_pause_is_slower(self):
        urls = (serve_chat(self, load_ms=200, keep_alive_s=seconds).url for seconds in (1000, 0.1))
        self.write("one.ini", "[suite]\nendurance = no\n[case swap@pause]\npause = 120ms")
        report = self.json("compare", *urls, "--suite", "one.ini", "--budget", 4, status=1)
        self.assertEqual(gated(report, "slower"), {("swap@pause", "ttft_ms")})
        self.assertIn(
            "after a pause of 0.12 s, where base did for 0", causes(report)["model-reloads"]["evidence"]
        )


class Limits(ProgramTest):
    def test_a_driver_skips_what_needs_a_server(self):
        report = self.json("run", driver(), "--case", "embeddings,vision,swap@models")
        causes = 'the feature "embeddings"', "only a server", "only a server"
        for cause, skipped in zip(causes, report["skipped_cases"], strict=True):
            self.assertIn(cause, skipped["reason"])

    def test_mistakes_in_a_suite_are_named(self):
        for text, cause in (
            ("[case embeddings]\nshortest_tokens = 65", "shortest_tokens is above message_tokens"),
            ("[case vision]\nimages = 9\nimage_size = 4096", "million pixels in one request"),
            ("[case swap@models]\npause = 1s", "does not take the key pause"),
            ("[case swap@model]", "did you mean 'swap@models'?"),
        ):
            self.write("one.ini", text)
            self.refused(["run", driver(), "--suite", "one.ini"], cause)


unittest.main()
