import random

from camvr.plumbing.cache import ByteCache


def test_it_holds_the_most_recent_values_that_fit_and_counts_what_they_share_once():
    rng = random.Random(0)
    parts = [bytearray(rng.randrange(1, 40)) for _ in range(12)]
    cache, recent = ByteCache(100, lambda value: [(part, len(part)) for part in value]), {}

    def size(values):
        return sum({id(part): len(part) for value in values for part in value}.values())

    for _ in range(2000):
        key = rng.randrange(8)
        if rng.random() < 0.5:
            assert cache.get(key) is recent.get(key)
            recent |= {key: recent.pop(key)} if key in recent else {}
            continue
        value = cache.put(key, rng.choices(parts, k=rng.randint(1, 5)))
        recent.pop(key, None)
        recent |= {key: value} if size([value]) <= 100 else {}
        while size(recent.values()) > 100:
            del recent[next(iter(recent))]
        assert cache.size == size(recent.values())
    cache.clear()
    assert cache.size == 0
