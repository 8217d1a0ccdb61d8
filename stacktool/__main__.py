from stacktool.cli.main import main

main()
