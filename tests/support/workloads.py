"""What the tests of workloads share."""

from support.chat_server import serve_chat
from support.programs import ProgramTest


def figures(result):
    return {name: figure["value"] for name, figure in result["metrics"].items()}


def gated(report, verdict):
    return {
        (row["case"], row["metric"]) for row in report["rows"] if row["gated"] and row["verdict"] == verdict
    }


class WorkloadTest(ProgramTest):
    def run_case(self, target, case, *keys):
        self.write("one.ini", "\n".join([f"[case {case}]", "warmup = 0", *keys]))
        return self.json("run", target, "--suite", "one.ini", "--samples", 1)

    def compare(self, base, head, case, status):
        """`base` and `head` are the two mocks' settings."""
        urls = serve_chat(self, **base).url, serve_chat(self, **head).url
        return self.json("compare", *urls, "--case", case, status=status)
