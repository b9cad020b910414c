"""Compares the bundled engine's logits and tokens with those of transformers and tokenizers."""

import json

from reference.peers import GRANITE, TEXTS, PeerTest, example_driver, needs_modules
from support.llama import Llama, relatives, variants
from support.programs import REAL, ROOT, model_path


@needs_modules("torch", "transformers", "sentencepiece", "google.protobuf")
class Transformers(PeerTest):
    def assert_same_as_transformers(self, folder, model, prompt, tokens):
        import numpy
        import torch
        import transformers

        ours = self.generate(model, prompt, tokens, "--logits", "logits", "--kv-type", "f32")
        theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        with torch.inference_mode():
            ids = torch.tensor([ours["prompt_ids"] + ours["ids"][:-1]])
            rows = theirs(ids, logits_to_keep=tokens).logits[0].numpy()
        error = numpy.abs(numpy.fromfile(self.folder / "logits", numpy.float32) - rows.ravel()).max()
        print(
            f"\n  {ours['prompt_tokens']} + {tokens} tokens: the largest difference in a logit is {error:.1e}"
        )
        self.assertLess(error, 1e-3)
        self.assertEqual(ours["ids"], rows.argmax(axis=1).tolist())
        return ours["ids"]

    def test_the_real_model_in_f32(self):
        recorded = json.loads((ROOT / "tests/engine/smollm2_greedy.json").read_text())
        ids = self.assert_same_as_transformers(model_path(REAL), REAL + ":f32", recorded["prompt"], 64)
        self.assertEqual(ids, recorded["ids"])
        long = (ROOT / "suites/text/passages.txt").read_text()[:2500]
        self.assert_same_as_transformers(model_path(REAL), REAL, long, 8)

    def test_the_real_mixture_of_experts(self):
        text = (ROOT / "suites/text/passages.txt").read_text()[:500]
        self.assert_same_as_transformers(model_path(GRANITE), GRANITE, text, 16)

    def test_a_multimodal_gemma_as_transformers_saves_it(self):
        import torch
        import transformers

        text = {"vocab_size": 259, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 7}
        text |= {"head_dim": 16, "sliding_window": 9, "initializer_range": 0.2}
        text["rope_scaling"] = {"rope_type": "linear", "factor": 8.0}
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
        torch.manual_seed(1)
        folder = Llama().save(self.folder / "m")
        transformers.Gemma3ForConditionalGeneration(config).save_pretrained(folder)
        self.assert_same_as_transformers(folder, folder, "The tide was out, so we walked.", 16)

    def test_llama_3_rope_scaling_on_seeded_weights(self):
        scaling = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        llama = Llama(heads=4, head_dim=16, rope_scaling=scaling | {"original_max_position_embeddings": 32})
        folder = llama.save(self.folder / "m")
        self.engine("convert", "m", "m.gguf", "--type", "f32")
        for model in ("m", "m.gguf"):
            self.assert_same_as_transformers(folder, model, "x" * 20 + "The tide was out, so we walked.", 32)

    def test_other_architectures_on_seeded_weights(self):
        for name, llama in (relatives() | variants()).items():
            with self.subTest(name):
                folder = llama.save(self.folder / name)
                self.assert_same_as_transformers(folder, folder, "The tide was out, so we walked.", 16)

    def test_byte_level_bpe_from_tokenizer_json(self):
        import tokenizers

        texts = [*TEXTS, (ROOT / "README.md").read_text(), (ROOT / "engine/cpu/check.c").read_text()]
        for path in (model_path(name) / "tokenizer.json" for name in (REAL, GRANITE)):
            theirs = tokenizers.Tokenizer.from_file(str(path))
            for text in texts:
                self.assertEqual(self.tokenize(path, text), theirs.encode(text).ids)

    def test_qwens_splitting_on_a_trained_vocabulary(self):
        from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

        self.assert_splits_alike(PRETOKENIZE_REGEX, ignore_merges=False)

    def test_llama_3s_splitting_on_a_trained_vocabulary(self):
        from transformers.convert_slow_tokenizer import TikTokenConverter

        self.assert_splits_alike(TikTokenConverter().pattern, ignore_merges=True)

    def assert_splits_alike(self, pattern, ignore_merges):
        import tokenizers
        from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

        theirs = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=ignore_merges))
        split = Split(tokenizers.Regex(pattern), "isolated")
        theirs.pre_tokenizer = Sequence([split, ByteLevel(add_prefix_space=False, use_regex=False)])
        texts = [*TEXTS, (ROOT / "engine/cpu/check.c").read_text()]
        theirs.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(vocab_size=900, show_progress=False))
        theirs.save(str(self.folder / "tokenizer.json"))
        for text in texts:
            self.assertEqual(self.tokenize("tokenizer.json", text), theirs.encode(text).ids)

    def test_sentencepiece_from_tokenizer_json_and_from_its_gguf(self):
        import sentencepiece
        import transformers

        corpus = ROOT / "suites/text/passages.txt"
        folder = Llama(heads=4).save(self.folder / "m")
        (folder / "tokenizer.json").unlink()
        sentencepiece.SentencePieceTrainer.train(
            input=corpus,
            model_prefix=folder / "tokenizer",
            model_type="bpe",
            vocab_size=900,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            minloglevel=2,
        )
        transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True).save_pretrained(folder)
        theirs = transformers.AutoTokenizer.from_pretrained(folder)
        for text in [*TEXTS, corpus.read_text()]:
            self.assertEqual(self.tokenize(folder, text), theirs(text).input_ids)
        shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=900, **shape)).save_pretrained(
            folder
        )
        self.engine("convert", "m", "m.gguf")
        pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        for text in [*TEXTS[:4], corpus.read_text()]:
            self.assertEqual(self.tokenize("m.gguf", text), pieces.encode(text, add_bos=True))

    @needs_modules("gguf", "accelerate")
    def test_the_example_driver(self):
        target = example_driver("transformers_driver.py")
        cases = "--case", "pp32+tg8,tg8@d64,tg32:sampled"
        report = self.json("compare", "engine", target, "--model", REAL, *cases, "--budget", 3, status=None)
        self.assertEqual(len(report["results"]), 6, report)
        # There must be no finding that the two differ in token counts or in greedy output.
        self.assertLessEqual(
            {finding["code"] for finding in report["findings"]}, {"single-start", "stalled-requests"}
        )
        self.tokpace("run", target, "--case", "pp8+tg4", "--samples", 1)
