"""``python -m kernel_mix`` is the ``kernel-mix`` command."""

import sys

from kernel_mix.cli import main

if __name__ == "__main__":
    sys.exit(main())
