"""Checks that Ollama runs the GGUF files that the bundled engine writes."""

import json
import socket
import subprocess
import urllib.request

from reference.peers import PeerTest, needs_programs
from support.programs import REAL, TINY, model_path, wait_for

NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@needs_programs("ollama")
class Ollama(PeerTest):
    def serve(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            host = f"127.0.0.1:{probe.getsockname()[1]}"
        env = self.env | {"OLLAMA_HOST": host, "HOME": str(self.folder), "OLLAMA_NO_CLOUD": "1"}
        log = self.write("server.log", "")
        with log.open("w") as output:
            server = subprocess.Popen(["ollama", "serve"], env=env, stdout=output, stderr=output)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        wait_for(lambda: "Listening on" in log.read_text(), "Ollama")
        return host, env

    def test_it_loads_our_files_and_generates_valid_text_to_the_limit(self):
        host, env = self.serve()
        for index, name in enumerate((TINY, "synthetic:135m:q4_0", f"{REAL}:q8_0")):
            self.write("Modelfile", f"FROM {model_path(name)}\n")
            self.peer("ollama", "create", f"m{index}", env=env)
            options = {"num_predict": 64, "temperature": 0, "num_thread": 2}
            request = {
                "model": f"m{index}",
                "prompt": "Once upon a time",
                "raw": True,
                "stream": False,
                "options": options,
            }
            with NO_PROXY.open(f"http://{host}/api/generate", json.dumps(request).encode(), 300) as reply:
                answer = json.load(reply)
            self.assertEqual((answer["done_reason"], answer["eval_count"]), ("length", 64))
            self.assertRegex(answer["response"], r"\A[ -~\n]{64,}\Z")
