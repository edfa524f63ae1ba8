"""Two synthetic corpora, generated from a seed: `demo` (meals) and `demo-shifted` (gadgets).

Negation and contrast make word order matter. Each user is harsh, fair or generous, so user attention matters. The
nouns and most opinion words belong to one domain, so adaptation matters.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from hdsa.data.review import SEPARATOR

SIZES = {"train": 3000, "dev": 500, "test": 1000}
USERS, PRODUCTS = 40, 25
SHARED = {1: "great good excellent wonderful", -1: "bad awful poor terrible"}
SHARED_WORD_RATE = 0.25
FILLERS = ("i tried the {} last week .", "a friend asked about the {} .", "there is not much to say about the {} .")


@dataclass(frozen=True)
class Domain:
    things: str
    opinions: dict[int, str]


DOMAINS = {
    "demo": Domain(
        "soup bread pasta salad steak coffee dessert waiter dish menu",
        {1: "tasty fresh crispy tender friendly hearty", -1: "bland stale greasy soggy rude burnt"},
    ),
    "demo-shifted": Domain(
        "screen battery case charger camera speaker keyboard cable stylus remote",
        {1: "sturdy fast sharp reliable handy sleek", -1: "flimsy slow blurry faulty noisy bulky"},
    ),
}


def _clause(domain: Domain, polarity: int, rng: random.Random) -> str:
    negated = rng.random() < 0.2
    sense = -polarity if negated else polarity
    words = [
        rng.choice((SHARED if rng.random() < SHARED_WORD_RATE else domain.opinions)[sense].split()) for _ in range(2)
    ]
    verb = rng.choice(["was not", "was n't"] if negated else ["was", "was really"])
    opinion = (" or " if negated else " and ").join(dict.fromkeys(words[: rng.randint(1, 2)]))
    return f"the {rng.choice(domain.things.split())} {verb} {opinion}"


def _sentence(domain: Domain, polarity: int, rng: random.Random) -> str:
    """What follows "but" decides."""
    concession = f"{_clause(domain, -polarity, rng)} , but " if rng.random() < 0.15 else ""
    return f"{concession}{_clause(domain, polarity, rng)} ."


def _line(name: str, rng: random.Random) -> str:
    domain, user, product = DOMAINS[name], rng.randrange(USERS), rng.randrange(PRODUCTS)
    liked = min(max(rng.randrange(5) + (product % 5 == 0) - (product % 5 == 1), 0), 4)  # of four opinions
    sentences = [_sentence(domain, 1 if place < liked else -1, rng) for place in range(4)]
    sentences += [rng.choice(FILLERS).format(rng.choice(domain.things.split())) for _ in range(rng.randrange(3))]
    rng.shuffle(sentences)
    rating = min(max(1 + liked + (user % 8 == 0) - (user % 8 == 1), 1), 5)
    return f"{name}-user{user}\t\t{name}-product{product}\t\t{rating}\t\t{f' {SEPARATOR} '.join(sentences)}\n"


def write_demo(name: str, folder: Path) -> None:
    for split, size in SIZES.items():
        rng = random.Random(f"{name} {split}")
        (folder / f"{split}.ss").write_text("".join(_line(name, rng) for _ in range(size)), encoding="utf-8")
