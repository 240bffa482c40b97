"""Polar coding as the textbook gives it, to check the kernels against."""

import numpy as np


def transform(u):
    if u.shape[-1] == 1:
        return u
    first, second = map(transform, np.split(u, 2, axis=-1))
    return np.concatenate([first ^ second, second], axis=-1)


def bit_reversal(length):
    return np.arange(length).reshape([2] * (length.bit_length() - 1)).T.ravel()


def payloads(code, count, rng):
    return rng.integers(0, 2, (count, code.payload_bits), dtype=np.uint8)


def over_awgn(code, bits, eb_n0_db, rng):
    """True LLRs of BPSK. Eb counts payload bits."""
    mean = 4 * 10 ** (eb_n0_db / 10) * code.payload_bits / code.sent_bits
    words = code.encode(bits)
    noise = rng.standard_normal(words.shape, dtype=np.float32) * np.float32(np.sqrt(2 * mean))
    return noise + np.float32(2 * mean) * words - np.float32(mean)


def min_sum(a, b):
    return -np.sign(a * b) * np.minimum(abs(a), abs(b))


def sc_codewords(llr, is_info):
    """Min-sum SC in floating point, on rows of LLRs."""
    if is_info.all() or not is_info.any():
        return (llr > 0) & is_info
    (a, b), (first, second) = np.split(llr, 2, axis=1), np.split(is_info, 2)
    left = sc_codewords(min_sum(a, b), first)
    right = sc_codewords(np.where(left, b - a, b + a), second)
    return np.hstack([left ^ right, right])


def next_llr(llr, u):
    """The min-sum LLR of the bit after those in `u`, positive for 1, with the rest unknown."""
    if len(llr) == 1:
        return llr[0]
    a, b = np.split(llr, 2)
    if len(u) < len(a):
        return next_llr(min_sum(a, b), u)
    return next_llr(b + a * (1 - 2 * transform(u[: len(a)])), u[len(a) :])


def list_decode(llr, info_positions, list_size):
    """The best path's u, deciding bit by bit; None where plain SC has to toss a coin.

    Among equal metrics, paths that follow their LLR come first, in their earlier order.
    """
    paths = [(0, np.zeros(0, int))]
    for position in range(len(llr)):
        softs = [(metric, u, next_llr(llr, u)) for metric, u in paths]
        if position not in info_positions:
            paths = [(metric + max(soft, 0), np.append(u, 0)) for metric, u, soft in softs]
            continue
        if list_size == 1 and softs[0][2] == 0:
            return None
        paths = [(metric, np.append(u, soft > 0)) for metric, u, soft in softs]
        paths += [(metric + abs(soft), np.append(u, soft <= 0)) for metric, u, soft in softs]
        paths = sorted(paths, key=lambda path: path[0])[:list_size]
    return min(paths, key=lambda path: path[0])[1]
