from acp_server.cli.main import main

main()
