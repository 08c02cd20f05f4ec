"""Sets of document numbers as bits, so that combining two sets of 100,000 takes microseconds."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping

RUN = 32
BLOCK_BYTES = 2048
_BLOCK_BITS = 8 * BLOCK_BYTES


class Bitmap:
    """An immutable set of numbers. Its bits are kept in blocks, so that a gap between numbers takes no room."""

    def __init__(self, blocks: Mapping[int, int] | None = None) -> None:
        self.blocks = {block: bits for block, bits in (blocks or {}).items() if bits}

    @staticmethod
    def of(numbers: Iterable[int]) -> "Bitmap":
        ascending = sorted(numbers)
        blocks: dict[int, int] = {}
        while ascending:
            block = ascending[-1] // _BLOCK_BITS
            start = bisect_left(ascending, block * _BLOCK_BITS)
            bits = bytearray(BLOCK_BYTES)
            for number in ascending[start:]:
                bits[number // 8 % BLOCK_BYTES] |= 1 << number % 8
            blocks[block] = int.from_bytes(bits, "little")
            del ascending[start:]
        return Bitmap(blocks)

    @staticmethod
    def of_runs(runs: Iterable[tuple[int, int]]) -> "Bitmap":
        """Join runs of RUN bits. Each is given as its lowest number, a multiple of RUN, and its bits."""
        blocks: dict[int, int] = {}
        for lowest, bits in runs:
            block, offset = divmod(lowest, _BLOCK_BITS)
            blocks[block] = blocks.get(block, 0) | bits << offset
        return Bitmap(blocks)

    def highest_first(self) -> Iterator[int]:
        for block, bits in sorted(self.blocks.items(), reverse=True):
            digits = f"{bits:b}"
            highest = block * _BLOCK_BITS + len(digits) - 1
            position = 0
            while position >= 0:
                yield highest - position
                position = digits.find("1", position + 1)

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def __len__(self) -> int:
        return sum(bits.bit_count() for bits in self.blocks.values())

    def __and__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap({block: bits & other.blocks.get(block, 0) for block, bits in self.blocks.items()})

    def __or__(self, other: "Bitmap") -> "Bitmap":
        changed = {block: bits | self.blocks.get(block, 0) for block, bits in other.blocks.items()}
        return Bitmap(self.blocks | changed)

    def __xor__(self, other: "Bitmap") -> "Bitmap":
        changed = {block: bits ^ self.blocks.get(block, 0) for block, bits in other.blocks.items()}
        return Bitmap(self.blocks | changed)

    def __sub__(self, other: "Bitmap") -> "Bitmap":
        return self ^ (self & other)
