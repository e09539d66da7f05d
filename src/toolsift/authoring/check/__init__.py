"""The five gates: the tools are listed, but does the integration work?

`live` observes a server, `judge` turns the observation into verdicts, and `outcome` holds them.
"""
