"""Dropout's masks as the manual defines them, in plain Python."""

WORD = 2**32


def philox(counter, key):
    (a, b, c, d), (low, high) = counter, key
    for _ in range(7):
        first, second = divmod(a * 0xD2511F53, WORD), divmod(c * 0xCD9E8D57, WORD)
        a, b, c, d = second[0] ^ b ^ low, second[1], first[0] ^ d ^ high, first[1]
        low, high = (low + 0x9E3779B9) % WORD, (high + 0xBB67AE85) % WORD
    return [a, b, c, d]


def mask(seed, number, probability, count):
    """Whether each of the first `count` elements is kept."""
    key = seed % WORD, seed // WORD % WORD
    words = [word for block in range(count // 8 + 1) for word in philox([block, 0, number, 0], key)]
    numbers = [half for word in words for half in (word % 2**16, word // 2**16)]
    return [value >= round(probability * 2**16) for value in numbers[:count]]
