"""The models and sizes of the checks, on a GPU and in a rehearsal on the emulation."""

import os
from dataclasses import dataclass

CUDA = "engine,backend=cuda"


@dataclass(frozen=True)
class Plan:
    large: str
    layer_weights: int  # of `large`, in all its layers
    output_weights: int
    kv_bytes: int  # of one position in all layers
    small: str  # without a type
    small_layers: int
    experts: str
    gemma: str
    # A rehearsal divides every count of tokens by this, and takes as few samples as it can.
    divisor: int

    @property
    def weight_bytes(self):
        """What a token reads of `large`, which is Q8_0. It reads only one row of the embedding matrix."""
        return (self.layer_weights + self.output_weights) * 34 / 32

    def tokens(self, count):
        return max(count // self.divisor, 2)

    def repeats(self, count):
        return count if self.divisor == 1 else 1


ON_A_GPU = Plan(
    large="synthetic:8b:q8_0",
    layer_weights=32 * 4096 * (6144 + 4096 + 3 * 14336),
    output_weights=128256 * 4096,
    kv_bytes=32 * 2 * 1024 * 2,
    small="synthetic:135m",
    small_layers=30,
    experts="synthetic:1b-a400m:q8_0",
    gemma="synthetic:gemma-1b:q8_0",
    divisor=1,
)
REHEARSAL = Plan(
    large="synthetic:tiny:q8_0",
    layer_weights=4 * 256 * (512 + 256 + 3 * 768),
    output_weights=4096 * 256,
    kv_bytes=4 * 2 * 128 * 2,
    small="synthetic:tiny",
    small_layers=4,
    experts="synthetic:tiny-moe:q8_0",
    gemma="synthetic:tiny-gemma:q8_0",
    divisor=128,
)
PLAN = REHEARSAL if os.environ.get("TOKPACE_GPU_REHEARSAL") else ON_A_GPU


def values(result):
    return {name: figure["value"] for name, figure in result["metrics"].items()}
