"""The `klogq` command, which runs in the same native module as the package."""

import signal
import sys

from . import _native


def main() -> None:
    """Runs the command on the arguments of this process, and exits with its status."""
    # The command handles Ctrl-C itself, and Python would raise KeyboardInterrupt again at its end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv))


if __name__ == "__main__":
    sys.argv[0] = "klogq"
    main()
