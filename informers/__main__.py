from informers.cli.main import main

main(prog_name="informers")
