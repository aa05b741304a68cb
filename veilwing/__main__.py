from veilwing.cli import main

main()
