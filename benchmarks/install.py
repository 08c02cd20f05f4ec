"""The size of a base install, with its bytecode, beside meridian-cli's."""

import peers
from measure import report


def weigh(environment):
    blocks = sum(path.lstat().st_blocks for path in environment.rglob("*"))
    return blocks * 512 / 2**20, len(list(environment.glob("lib/*/site-packages/*.dist-info")))


def main():
    ours, theirs = weigh(peers.base_install()), (None, None)
    with peers.optional("meridian-cli"):
        theirs = weigh(peers.meridian_cli())
    report("Size on disk", ours[0], at_most=170, unit="MB", peer=theirs[0])
    report("Packages", ours[1], peer=theirs[1])
