import sys

from flashd.daemon.main import main

sys.exit(main())
