import sys

from pgnn_dsl.cli.main import main

sys.exit(main())
