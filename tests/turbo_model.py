"""TS 36.212 5.1.3.2 and a float scaled max-log decoder, in NumPy. Arrays are (blocks, ...)."""

import numpy as np

QPP = {40: (3, 10), 272: (33, 68), 320: (21, 120), 512: (31, 64), 1056: (17, 66), 5824: (89, 182)}


def interleaver(size):
    f1, f2 = QPP[size]
    i = np.arange(size)
    return (f1 * i + f2 * i * i) % size


def constituent(bits):
    """Systematic and parity bits, each with three tail bits."""
    a = b = c = np.zeros_like(bits[:, 0])
    systematic, parity = [], []
    for i in range(bits.shape[1] + 3):
        bit = bits[:, i] if i < bits.shape[1] else b ^ c
        fed = bit ^ b ^ c
        systematic.append(bit)
        parity.append(fed ^ a ^ c)
        a, b, c = fed, a, b
    return np.stack(systematic, 1), np.stack(parity, 1)


def multiplex(x, z, x2, z2):
    tails = [np.stack([s[:, -3:], p[:, -3:]], 2).reshape(-1, 6) for s, p in ((x, z), (x2, z2))]
    tail = np.hstack(tails).reshape(-1, 4, 3).transpose(0, 2, 1)
    return np.concatenate([np.stack([x, z, z2], 1)[..., :-3], tail], 2)


def encode(bits, order):
    return multiplex(*constituent(bits), *constituent(bits[:, order]))


def bcjr(x, z):
    """A posteriori LLRs of the systematic and parity bits of a terminated constituent code."""
    a, b, c, fed = np.indices((2, 2, 2, 2)).reshape(4, 16)
    start, end, bit, parity = 4 * a + 2 * b + c, 4 * fed + 2 * a + b, fed ^ b ^ c, fed ^ a ^ c
    gain = x.T[:, None] * bit[:, None].astype("f4") + z.T[:, None] * parity[:, None].astype("f4")
    alpha = np.full((len(gain) + 1, 8, len(x)), -1e9, "f4")
    beta = alpha.copy()
    alpha[0, 0] = beta[-1, 0] = 0
    into = np.argsort(end).reshape(8, 2)
    for i in range(len(gain)):
        alpha[i + 1] = (alpha[i, start] + gain[i])[into].max(1)
        beta[-2 - i] = (beta[-1 - i, end] + gain[-1 - i]).reshape(8, 2, -1).max(1)
    path = alpha[:-1, start] + gain + beta[1:, end]
    return [(path[:, label == 1].max(1) - path[:, label == 0].max(1)).T for label in (bit, parity)]


def posterior(soft, iterations):
    size = soft.shape[2] - 4
    order = interleaver(size)
    tail = soft[..., size:].transpose(0, 2, 1).reshape(-1, 2, 3, 2)
    prior = np.zeros_like(soft[:, 0, :size])
    passed = np.zeros((2, *prior.shape), soft.dtype)
    # The decoder scales the mean magnitude to 14 / share, or 40 at most. Its knee is 14 share^2.
    share = (soft != 0).mean((1, 2))
    step = abs(soft).mean((1, 2)) / share / np.minimum(14 / share, 40)
    knee = (14 * share**2 * step)[:, None]
    for _ in range(iterations):
        found = []
        for code, positions in enumerate([np.arange(size), order]):
            x = np.hstack([(soft[:, 0, :size] + prior)[:, positions], tail[:, code, :, 0]])
            found += bcjr(x, np.hstack([soft[:, 1 + code, :size], tail[:, code, :, 1]]))
            extrinsic = (found[-2] - x)[:, :size]
            passed[code] = (7 * extrinsic - 2 * extrinsic.clip(-knee, knee) + passed[code]) / 8
            prior[:, positions] = passed[code]
    found[0][:, order] = found[2][:, :size]
    return multiplex(*found)


def awgn(coded, eb_n0_db, rng, sent=True):
    """True LLRs of BPSK. Bits outside the mask `sent` are erased."""
    sent = np.broadcast_to(sent, coded.shape[-2:])
    variance = np.float32(sent.sum() / (coded.shape[-1] - 4) / 2 / 10 ** (eb_n0_db / 10))
    noise = np.sqrt(variance) * rng.standard_normal(coded.shape, "f4")
    return (2 * coded.astype("f4") - 1 + noise) * (2 / variance) * sent


def puncturing(size, period):
    """Sends one parity bit in `period` of each code, and all but one systematic bit in 16."""
    i = np.arange(size + 4)
    return np.stack([i % 16 != 0, i % period == 0, i % period == period // 2])
