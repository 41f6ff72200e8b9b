"""A terminal for a run."""

import fcntl
import os
import pty
import select
import struct
import termios


class Terminal:
    """A pty that is the controlling terminal of one run."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.seen = ""
        self.options = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        self.options.update(launcher=["setsid", "-c"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], 30)[0], self.seen
            self.seen += os.read(self.master, 4096).decode()
