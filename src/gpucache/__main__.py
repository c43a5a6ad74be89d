import sys

from gpucache.cli import main

sys.exit(main())
