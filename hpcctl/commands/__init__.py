"""One module per command family: parse, confirm, delegate, print.

A command imports what it needs inside its body, so that `--help` stays quick.
"""
