from camvr.cli import main

raise SystemExit(main())
