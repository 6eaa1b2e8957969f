from wavetank.cli import main

main()
