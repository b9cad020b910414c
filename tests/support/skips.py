"""Lists what a run of CTest skipped: whole tests, single cases, and checks that a test says it left out.

    python3 tests/support/skips.py BUILD_FOLDER/test-results.xml

With TOKPACE_STRICT set, as in .ci/run, it exits with 1 if EXPECTED does not excuse every skip.
"""

import ctypes
import os
import platform
import re
import shutil
import struct
import sys
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]


def text_of(path):
    return Path(path).read_text() if os.path.exists(path) else ""


def is_sanitized(build):
    return bool(re.search(r"^TOKPACE_SANITIZE:\w+=.", text_of(build / "CMakeCache.txt"), re.M))


def has_cupti_headers(build):
    return bool(re.search(r"^CUPTI_HEADERS:\w+=/", text_of(build / "CMakeCache.txt"), re.M))


def has_avx2():
    return platform.machine() == "x86_64" and " avx2" in text_of("/proc/cpuinfo")


def can_limit_memory():
    """Whether this process can make a version 1 control group with a memory limit, below its own."""
    own = re.search(r":memory:/(.*)", text_of("/proc/self/cgroup"))
    return bool(own) and os.access(Path("/sys/fs/cgroup/memory", own[1]), os.W_OK)


def can_profile():
    """Whether this process may open a timer event on itself, as tokpace does for a profile."""
    number = {"x86_64": 298, "aarch64": 241}.get(platform.machine())
    if sys.platform != "linux" or not number or os.environ.get("TOKPACE_BIN", "").endswith("emulated"):
        return False
    software, size, exclude_kernel_and_hypervisor = 1, 64, 0x60
    attributes = struct.pack("II4QQ16x", software, size, 0, 0, 0, 0, exclude_kernel_and_hypervisor)
    event = ctypes.CDLL(None).syscall(number, attributes, 0, -1, -1, ctypes.c_ulong(0))
    if event >= 0:
        os.close(event)
    return event >= 0


def can_download_models():
    """The tests download a model only in CI."""
    if not os.environ.get("CI") or os.environ.get("HF_HUB_OFFLINE"):
        return False
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        with urllib.request.urlopen(f"{hub}/{model}/resolve/main/config.json", timeout=30):
            return True
    except OSError:
        return False


# Each row has a pattern for the test's name, a pattern to find in the skip's reason, and a function of the
# build folder that says whether this machine has the excuse.
EXPECTED = [
    ("engine.tokenizer_vectors", "", lambda _: not (ROOT.parent / "shared/data/tokenizers").exists()),
    (
        "engine.avx512_emulated",
        "SIMDe",
        lambda _: not Path("/usr/include/simde/x86/avx512/dpbusd.h").exists(),
    ),
    ("engine.cuda.*", "nvcc", lambda _: not shutil.which("nvcc")),
    ("harness.profile.cuda_kernels", "CUPTI's headers", lambda build: not has_cupti_headers(build)),
    ("engine.real_model", "", lambda _: not can_download_models()),
    ("docs.guides", "vector kernels", lambda _: not has_avx2()),
    ("incidents.mistral_rs", "limit a process's memory", lambda _: not can_limit_memory()),
    ("incidents.spice|harness.profile.profile", "perf_event_open", lambda _: not can_profile()),
    # `./dev peers` installs a build of llama.cpp that has no GPU back end.
    ("harness.doctor.doctor_llama_cpp", "no GPU", lambda _: True),
    # A sanitizer reserves terabytes of addresses, so a test cannot cap a program's memory.
    (".*", "under a sanitizer", is_sanitized),
]

# A line that a test prints itself, unittest's line for a case, and cmocka's.
OWN_SKIP = re.compile(r"(?:^|\.\.\. )skipped: (.*)", re.M)
UNITTEST_SKIP = re.compile(r"""(?:^|\.\.\. )skipped ['"](.*)['"]$""", re.M)
CMOCKA_SKIP = re.compile(r"^\[  SKIPPED \] (\w+)$", re.M)


def reasons_of(test):
    """The reasons for the skips in one <testcase> of CTest's JUnit file, each reason once."""
    output = test.findtext("system-out") or ""
    of_cases = UNITTEST_SKIP.findall(output)
    reasons = OWN_SKIP.findall(output) + of_cases + CMOCKA_SKIP.findall(output)
    counted = sum(map(int, re.findall(r"^(?:OK|FAILED) \(.*skipped=(\d+)", output, re.M)))
    if counted > len(of_cases) or (test.find("skipped") is not None and not reasons):
        reasons.append("no reason was given")
    return list(dict.fromkeys(reasons))


def is_expected(name, reason, build):
    return any(
        re.fullmatch(name_pattern, name) and re.search(reason_pattern, reason) and has_excuse(build)
        for name_pattern, reason_pattern, has_excuse in EXPECTED
    )


def main(results):
    unexpected = 0
    for test in ElementTree.parse(results).iter("testcase"):
        name = test.get("name")
        for reason in reasons_of(test):
            if os.environ.get("TOKPACE_STRICT") and not is_expected(name, reason, results.parent):
                print(f"UNEXPECTED skip in {name}: {reason}")
                unexpected += 1
            else:
                print(f"Skip in {name}: {reason}")
    if unexpected:
        print("Install what those tests need, or add the skips to EXPECTED in tests/support/skips.py.")
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
