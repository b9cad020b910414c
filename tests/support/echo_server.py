"""A mock server that repeats each prompt in its reply, in its log, and in its refusal of a long one.

As a program: echo_server.py PORT [garble|crash]."""

import os
import sys

from chat_server import ChatServer, Handler


class Echo(Handler):
    def generate(self, body, words, schema):
        print(*words, file=sys.stderr, flush=True)
        if "messages" in body and "crash" in sys.argv:
            os._exit(1)
        if len(words) > 100:
            return self.reply(422, {"detail": f"too long: {words[:9]}"})
        self.words = words
        return super().generate(body, words, schema)

    def deltas(self, body, schema):
        ending = "\x01" if "garble" in sys.argv else " "
        return [{"content": word + ending} for word in self.words[-2:]], "length"


server = ChatServer(int(sys.argv[1]))
server.RequestHandlerClass = Echo
print("ready", file=sys.stderr, flush=True)
server.serve_forever()
