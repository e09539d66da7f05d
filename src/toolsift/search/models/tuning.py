"""The built-in model: the published MiniLM, with what training/ changed in it.

The package holds only the change: a checksum of the tuned ONNX file, then, compressed, what to
add to each byte of the published one. Whole numbers add up alike on every machine.
"""

import io
import zlib
from pathlib import Path

import numpy as np

from toolsift.base.errors import ModelError

TUNING = Path(__file__).with_name("tuning.bin")
_CHECKSUM_BYTES = 4
_CHUNK = 1 << 20


def tuning_version(tuning: Path) -> str:
    with tuning.open("rb") as file:
        return file.read(_CHECKSUM_BYTES).hex()


def tuning_between(published: bytes, tuned: bytes) -> bytes:
    change = np.frombuffer(tuned, np.uint8) - np.frombuffer(published, np.uint8)
    packer = zlib.compressobj(9, strategy=zlib.Z_RLE)
    return _checksum(tuned) + packer.compress(change.tobytes()) + packer.flush()


def with_tuning(published: Path, tuning: Path) -> bytes:
    """Made in memory, a chunk at a time, so that nothing is written and little is held."""
    packed, unpacker, made = tuning.read_bytes(), zlib.decompressobj(), io.BytesIO()
    checksum, packed = packed[:_CHECKSUM_BYTES], packed[_CHECKSUM_BYTES:]
    with published.open("rb") as file:
        while change := unpacker.decompress(packed, _CHUNK):
            chunk = file.read(len(change)).ljust(len(change))
            made.write((np.frombuffer(chunk, np.uint8) + np.frombuffer(change, np.uint8)).data)
            packed = unpacker.unconsumed_tail
    if _checksum(tuned := made.getvalue()) != checksum:
        raise ModelError("it is not the file that was published")
    return tuned


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
