import sys

from gpusim.cli import main

sys.exit(main(sys.argv[1:]))
