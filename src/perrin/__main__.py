from perrin.cli import main

main()
