"""A scripted driver with known delays must be measured within 1% or 1 ms."""

from support.programs import driver


def known_delays(runner):
    for case, first_ms, gap_ms, options in (
        ("pp256+tg33", 200, 10, ()),
        ("pp8+tg33", 5, 2, ()),
        ("pp8+tg33@d1024", 50, 5, ("--fill-ms", 100)),
    ):
        target = driver("--first-ms", first_ms, "--gap-ms", gap_ms, *options)
        (result,) = runner.tokpace("run", target, "--case", case, "--samples", 15)["results"]
        got = {name: figure["value"] for name, figure in result["metrics"].items()}
        # A rate is converted back to a time, so that the same bound applies.
        for name, got_ms, true_ms in (
            ("ttft_ms", got["ttft_ms"], first_ms),
            ("prompt_tps", 1000 * result["params"]["prompt_tokens"] / got["prompt_tps"], first_ms),
            ("gen_tps", 1000 * 32 / got["gen_tps"], 32 * gap_ms),
            ("e2e_ms", got["e2e_ms"], first_ms + 32 * gap_ms),
            ("itl_p50_ms", got["itl_p50_ms"], gap_ms),
            ("itl_p99_ms", got["itl_p99_ms"], gap_ms),
        ):
            error_ms = got_ms - true_ms
            runner.add(
                f"{case} {name}",
                f"{error_ms:+.2f} ms on {true_ms} ms",
                "within 1% or 1 ms",
                abs(error_ms) <= max(1, true_ms / 100),
            )
