from flashctl.cli import main

raise SystemExit(main())
