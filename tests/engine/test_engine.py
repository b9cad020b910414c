"""Tests tokpace-engine's commands. Its logits are compared with the forward pass in support/llama.py."""

import array
import json
import math
import os
import unittest

from support.llama import Llama, relatives, variants
from support.programs import TINY, ProgramTest

PROMPT = "The tide was out, so we walked."


class Models(ProgramTest):
    def assert_matches(self, llama, model, tolerance, *options, prompt=PROMPT):
        result = self.generate(model, prompt, 6, "--logits", "logits", "--kv-type", "f32", *options)
        self.assertEqual(result["prompt_ids"], list(prompt.encode()))
        got = array.array("f", (self.folder / "logits").read_bytes())
        rows = list(llama.logits(result["prompt_ids"] + result["ids"][:-1]))[-6:]
        errors = [abs(a - b) for a, b in zip(got, sum(rows, []), strict=True)]
        self.assertTrue(all(error < tolerance for error in errors), max(errors))

    def test_safetensors_match_an_independent_forward_pass(self):
        llama = Llama(d_model=52, d_ff=70)
        for dtype, shards in (("F32", 1), ("F16", 3), ("BF16", 2)):
            folder = llama.save(self.folder / dtype, dtype=dtype, shards=shards)
            for isa in ("auto", "portable"):
                with self.subTest(dtype=dtype, isa=isa):
                    self.assert_matches(llama, folder, 1e-4, "--isa", isa, "--batch", 13)

    def test_tied_embeddings_and_linear_rope_scaling(self):
        llama = Llama(tie_word_embeddings=True, rope_scaling={"rope_type": "linear", "factor": 4})
        self.assert_matches(llama, llama.save(self.folder / "m"), 1e-4)
        self.engine("convert", "m", "m.gguf", "--type", "f32")
        self.assert_matches(llama, "m.gguf", 1e-4)

    def test_other_architectures_as_published_and_converted(self):
        for name, llama in (relatives() | variants()).items():
            with self.subTest(name):
                self.assert_matches(llama, llama.save(self.folder / name), 1e-4, "--batch", 13)
                published = (self.folder / "logits").read_bytes()
                self.engine("convert", name, f"{name}.gguf", "--type", "f32")
                self.generate(f"{name}.gguf", PROMPT, 6, "--logits", "logits", "--kv-type", "f32")
                converted = array.array("f", (self.folder / "logits").read_bytes())
                errors = [abs(a - b) for a, b in zip(array.array("f", published), converted, strict=True)]
                self.assertTrue(all(error < 1e-5 for error in errors), max(errors))

    def test_the_text_part_of_a_multimodal_gemma_whose_settings_are_left_out(self):
        settings = {"sliding_window_pattern": 6, "rope_local_base_freq": 1e4, "query_pre_attn_scalar": 256}
        settings |= {"rope_theta": 1e6, "tie_word_embeddings": True, "rms_norm_eps": 1e-6}
        llama = Llama(16, 16, 2, 1, 8, layers=7, model_type="gemma3_text", sliding_window=5, **settings)
        llama.multimodal = True
        folder = llama.save(self.folder / "m")
        config, words = (
            json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer")
        )
        config["text_config"] = {key: each for key, each in llama.config.items() if key not in settings}
        words["added_tokens"].append({"id": 259, "content": "<image_soft_token>", "special": True})
        self.write("m/config.json", json.dumps(config))
        self.write("m/tokenizer.json", json.dumps(words))
        self.assert_matches(llama, folder, 1e-4)

    def test_rope_settings_for_each_kind_of_layer(self):
        llama = variants()["gemma3"]
        folder, config = llama.save(self.folder / "m"), dict(llama.config)
        config["rope_parameters"] = {
            "full_attention": config.pop("rope_scaling") | {"rope_theta": config.pop("rope_theta")},
            "sliding_attention": {"rope_type": "default", "rope_theta": config.pop("rope_local_base_freq")},
        }
        self.write("m/config.json", json.dumps(config))
        self.assert_matches(llama, folder, 1e-4, prompt=PROMPT[:12])

    def test_yarn_lengthens_the_context(self):
        yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
        folder = Llama(rope_scaling=yarn).save(self.folder / "m")
        self.assertEqual(self.generate(folder, "a", 1)["settings"]["context"], 512)

    def test_gemmas_runs_of_spaces_are_merged_into_added_tokens(self):
        on_spaces = {"pattern": {"String": " "}}
        words = {
            "normalizer": on_spaces | {"type": "Replace", "content": "▁"},
            "pre_tokenizer": on_spaces | {"type": "Split", "behavior": "MergedWithPrevious"},
            "added_tokens": [{"id": 2, "content": "▁▁", "special": False}],
            "model": {"vocab": {"a": 0, "▁": 1, "▁▁": 2, "▁a": 3}, "merges": [["▁", "▁"], ["▁", "a"]]},
        }
        args = "tokenize", "--model", self.write("tokenizer.json", json.dumps(words)), "--file", "-"
        self.assertEqual(self.engine(*args, text="a   a").stdout.split(), ["0", "2", "3"])

    def test_each_cache_type_and_a_sliding_window_over_several_tiles(self):
        for sliding_window in (0, 140):
            llama = Llama(
                32,
                32,
                2,
                1,
                32,
                model_type="mistral",
                sliding_window=sliding_window,
                max_position_embeddings=400,
            )
            folder = llama.save(self.folder / "m")
            for kind, tolerance in (("f32", 1e-4), ("f16", 0.01), ("q8_0", 0.15)):
                with self.subTest(sliding_window=sliding_window, kind=kind):
                    self.assert_matches(llama, folder, tolerance, "--kv-type", kind, prompt=PROMPT * 10)
        args = "generate", "--prompt", "a", "--model", Llama().save(self.folder / "odd"), "--kv-type"
        self.refused([*args, "q8_0"], "multiple of 32", program="tokpace-engine")
        self.refused([*args, "q4_0"], "did you mean 'q8_0'?", program="tokpace-engine")
        self.refused([*args, "iq4_nl"], "choose from f16, q8_0, f32", program="tokpace-engine")

    def test_every_converted_type_computes_the_same_model(self):
        llama = Llama()
        llama.save(self.folder / "m")
        for kind, tolerance in (("f32", 1e-4), ("f16", 1e-4), ("bf16", 1e-4), ("q8_0", 0.15), ("q4_0", 0.15)):
            with self.subTest(kind):
                self.engine("convert", "m", kind, "--type", kind)
                self.assert_matches(llama, kind, tolerance)
        self.refused(["convert", "m", "f32"], "--force", program="tokpace-engine")

    def test_perplexity_scores_the_second_half_of_each_chunk(self):
        llama = Llama()
        text = (PROMPT * 2).encode()
        nlls = []
        for chunk in (text[:24], text[24:48]):
            for logits, actual in list(zip(llama.logits(chunk[:-1]), chunk[1:], strict=True))[12:]:
                nlls.append(math.log(sum(map(math.exp, logits))) - logits[actual])
        args = "perplexity", "--model", llama.save(self.folder / "m"), "--file", "-"
        result = self.json(
            *args, "--context", 24, "--kv-type", "f32", text=text.decode(), program="tokpace-engine"
        )
        self.assertEqual((result["chunks"], result["tokens"]), (2, 22))
        self.assertAlmostEqual(math.log(result["perplexity"]), sum(nlls) / 22, delta=1e-4)
        self.refused(args, "fewer than one chunk", program="tokpace-engine")

    def test_generation_stops_at_the_end_of_the_sequence(self):
        first = self.generate(Llama().save(self.folder / "m"), PROMPT, 1)["ids"][0]
        Llama(eos_token_id=first).save(self.folder / "m")
        self.assertEqual(self.generate("m", PROMPT, 9, "--ignore-eos=no")["tokens"], 1)

    def test_a_turn_ends_at_a_token_known_by_its_name_and_a_template_file_is_kept(self):
        folder = Llama().save(self.folder / "m")
        first, words = (
            self.generate("m", PROMPT, 1)["ids"][0],
            json.loads((folder / "tokenizer.json").read_text()),
        )
        words["added_tokens"].append({"id": first, "content": "<|end|>", "special": True})
        self.write("m/tokenizer.json", json.dumps(words))
        self.write("m/chat_template.jinja", "{{ a template }}")
        self.assertEqual(self.generate("m", PROMPT, 9, "--ignore-eos=no")["tokens"], 1)
        self.engine("convert", "m", "m.gguf")
        self.assertIn(b"{{ a template }}", (self.folder / "m.gguf").read_bytes())

    def test_a_folder_that_cannot_be_run_says_why(self):
        def refused(*causes):
            self.refused(["generate", "--model", "m", "--prompt", "a"], *causes, program="tokpace-engine")

        for settings, cause in (
            ({"model_type": "gpt2"}, "'gpt2' is not supported"),
            ({"model_type": "gemma2"}, "tokpace init llama.cpp"),
            ({"partial_rotary_factor": 0.75}, "part of a head"),
            ({"rope_scaling": {"type": "longrope", "long_factor": [1]}}, "long_factor must list 5 numbers"),
            ({"model_type": "qwen3_moe", "mlp_only_layers": [0]}, "experts in only some layers"),
            ({"model_type": "gemma3_text", "final_logit_softcapping": 30}, "soft-capping"),
            ({"model_type": "gemma3_text", "layer_types": ["full_attention"]}, "lists 1 layers"),
            ({"model_type": "granite", "residual_multiplier": -1}, "residual scale must be positive"),
            ({"attention_bias": True}, "biases"),
            ({"rope_scaling": {"type": "dynamic"}}, "dynamic"),
            ({"num_hidden_layers": 3}, "model.layers.2.input_layernorm.weight is missing"),
            ({"intermediate_size": 95}, "is not 95 x 64"),
            ({"num_key_value_heads": 0}, "KV head count"),
        ):
            Llama(**settings).save(self.folder / "m")
            refused(cause)
        shard = Llama().save(self.folder / "m", shards=2) / "model-00002-of-00002.safetensors"
        shard.write_bytes(shard.read_bytes()[:-1])
        refused(shard.name, "cut short")
        shard.unlink()
        refused(shard.name, "No such file")


class Generation(ProgramTest):
    def test_sampling_follows_the_seed(self):
        texts = [
            self.generate(TINY, PROMPT, 24, "--temperature", 1, "--seed", seed)["text"] for seed in (1, 1, 2)
        ]
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])

    def test_a_synthetic_model_is_the_same_each_time_it_is_made(self):
        first = self.generate(TINY + ":q4_0", PROMPT, 64)
        self.env["TOKPACE_CACHE"] += "2"
        self.assertEqual(self.generate(TINY + ":Q4_0", PROMPT, 64)["ids"], first["ids"])
        self.assertGreater(len(set(first["ids"])), 16)

    def test_threads_follow_the_affinity_mask(self):
        one = {min(os.sched_getaffinity(0))}
        hello = self.engine("worker", "--model", TINY, preexec_fn=lambda: os.sched_setaffinity(0, one)).stdout
        self.assertEqual(json.loads(hello)["settings"]["threads"], 1)

    def test_the_default_is_the_best_level_that_check_ran(self):
        ran = [line.split()[0] for line in self.engine("check").stdout.splitlines() if line.endswith(" ok")]
        self.assertEqual(self.generate(TINY, PROMPT, 1)["settings"]["isa"], ran[-1])


class Worker(ProgramTest):
    def talk(self, model, *requests):
        text = "".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in requests)
        hello, *lines = map(
            json.loads, self.engine("worker", "--model", model, text=text).stdout.split("\n")[:-1]
        )
        self.assertEqual((hello["protocol"], hello["engine"]), (1, "tokpace-engine"))
        return lines

    def test_it_cuts_the_prompt_goes_past_eos_and_keeps_nothing(self):
        expected = self.generate(Llama().save(self.folder / "m"), PROMPT[:9], 40)
        Llama(eos_token_id=expected["ids"][0]).save(self.folder / "m")
        request = {"prompt": PROMPT, "prompt_tokens": 9, "max_tokens": 40, "unknown": 1}
        lines = self.talk("m", request, request)
        self.assertEqual(lines[:40], lines[41:81])
        # This model emits arbitrary bytes. Each line is still valid text, because a partial character
        # is held back until it is complete.
        raw = bytes(token for token in expected["ids"] if token < 256)
        text = "".join(line["token"] for line in lines[:40])
        self.assertEqual(text.replace("\ufffd", ""), raw.decode(errors="ignore"))
        done = lines[40]
        self.assertEqual((done["done"], done["prompt_tokens"], done["tokens"]), (True, 9, 40))
        self.assertEqual(list(done["phases_ns"]), ["tokenise", "prompt", "decode", "sample"])
        self.assertTrue(all(done["phases_ns"].values()))

    def test_a_context_is_really_attended_to(self):
        folder = Llama().save(self.folder / "m")
        whole = self.talk(folder, {"prompt": PROMPT, "max_tokens": 8})
        split = self.talk(
            folder, {"context": PROMPT, "context_tokens": 20, "prompt": PROMPT[20:], "max_tokens": 8}
        )
        self.assertEqual(split[:9], [{"start": True}, *whole[:8]])
        self.assertEqual(split[9]["prompt_tokens"], len(PROMPT) - 20)

    def test_a_bad_request_is_answered_and_the_next_one_served(self):
        good = {"prompt": "a", "max_tokens": 1}
        bad = ["junk", {"max_tokens": 1}, good | {"max_tokens": -1}, good | {"max_tokens": 9000}]
        lines = self.talk(TINY, *bad, good | {"sampler": {"top_p": 2}}, good)
        for line, cause in zip(
            lines, ("JSON", "prompt", "max_tokens", "past the context of 8192", "top_p"), strict=False
        ):
            self.assertIn(cause, line["error"])
        self.assertTrue(lines[-1]["done"])


unittest.main()
