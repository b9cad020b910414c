"""Runs a program on a pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import termios


class Terminal:
    def __init__(self, command, columns=80, **options):
        self.fd, other = os.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        self.process = subprocess.Popen(
            list(map(str, command)),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **{"stdin": other, "stdout": other, "stderr": other} | options,
        )
        os.close(other)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read(self, until=None):
        """Returns what the program writes until the text `until` appears, or the program ends."""
        seen = b""
        while not (until and until.encode() in seen):
            assert select.select([self.fd], [], [], 120)[0], f"nothing followed {seen!r}"
            try:
                piece = os.read(self.fd, 65536)
            except OSError:
                piece = b""
            if not piece:
                self.process.wait()
                break
            seen += piece
        return seen.decode().replace("\r\n", "\n")
