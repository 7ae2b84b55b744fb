"""Base codes. A code's complement is 3 minus it, and a SOLiD colour is the XOR of two codes."""

import numpy as np

from brimstone.core.arrays import UInt8s

A, C, G, T, N = range(5)
NOT_A_BASE = 255

LETTERS = np.frombuffer(b"ACGTN", np.uint8)
COMPLEMENT = np.array([T, G, C, A, N], np.uint8)


def _codes_by_letter() -> UInt8s:
    codes = np.full(256, NOT_A_BASE, np.uint8)
    codes[list(b"RYSWKMBDHVNXryswkmbdhvnx.")] = N
    codes[list(b"ACGTUacgtu")] = [A, C, G, T, T] * 2
    return codes


CODES = _codes_by_letter()


def encode(letters: str) -> UInt8s:
    return CODES[np.frombuffer(letters.encode(), np.uint8)]


def decode(codes: UInt8s) -> str:
    return LETTERS[codes].tobytes().decode()


def reverse_complement(codes: UInt8s) -> UInt8s:
    return COMPLEMENT[codes[::-1]]
