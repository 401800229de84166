"""Only `main.py` has the command line read. Any other importer gets the defaults."""

args_parsing = False


def enable_args_parsing() -> None:
    global args_parsing
    args_parsing = True
