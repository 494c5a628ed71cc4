from mhui_stream.cli.main import main

raise SystemExit(main())
