from metax_bench.cli import main

main()
