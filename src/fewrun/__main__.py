from fewrun.cli import main

main()
