"""An invented grocer whose customers' habits change every few days."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any, NamedTuple

from mhui_stream.job.values import DAY

OPENING_DAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()) * 1000
# As keys, these reach each of three partitions. An empty one would hold the first window back.
STORES = ("Airport", "Harbour", "Market Square", "Northgate", "Riverside")
BASKETS_A_DAY = 400
CRAZE_EVERY = 4
CRAZE_DAYS = 7


class Habit(NamedTuple):
    """Products, with their prices, that tend to be bought together."""

    news: str
    products: dict[str, float]
    share: float
    """The part of a day's baskets that follow it; for a craze, at its height."""


# These sell the most, but to everyone: they are in many baskets and in no bundle.
STAPLES = {
    "Milk": 1.25, "Bread": 1.40, "Eggs": 2.60, "Bananas": 1.10, "Butter": 2.35, "Apples": 2.20,
    "Rice": 1.85, "Potatoes": 1.60, "Onions": 0.95, "Yoghurt": 1.75, "Orange juice": 2.45, "Tea": 2.90,
    "Cereal": 3.10, "Carrots": 0.70, "Washing-up liquid": 1.50, "Kitchen roll": 2.75, "Cheddar": 3.80,
}  # fmt: skip

HABITS = (
    Habit("", {"Coffee beans": 8.50, "Oat milk": 1.90}, 0.050),
    Habit("", {"Nappies": 9.75, "Baby wipes": 2.20}, 0.035),
    Habit("", {"Spaghetti": 1.30, "Parmesan": 4.60}, 0.060),
    Habit("", {"Gin": 19.00, "Tonic water": 1.65}, 0.014),
    Habit("", {"Smoked salmon": 5.90, "Bagels": 1.80}, 0.030),
    Habit("", {"Cat food": 6.40, "Cat litter": 4.95}, 0.018),
)

CRAZES = (
    Habit(
        "The sun is out, and so are the barbecues", {"Charcoal": 7.50, "Burgers": 5.25, "Buns": 1.45}, 0.12
    ),
    Habit("A cold is going round", {"Honey": 4.40, "Cough syrup": 5.80}, 0.16),
    Habit("The cup final is coming", {"Lager": 11.00, "Nachos": 2.10, "Salsa": 1.95}, 0.11),
    Habit("A baking show is back on television", {"Vanilla pods": 4.90, "Cake tin": 8.25}, 0.12),
    Habit("Someone's ramen recipe is everywhere", {"Noodles": 1.70, "Miso": 3.95, "Pork belly": 7.20}, 0.12),
    Habit("It is the season for weddings", {"Champagne": 28.00, "Strawberries": 3.25}, 0.05),
    Habit("A storm is forecast", {"Torch": 7.95, "Batteries": 4.50}, 0.13),
    Habit("School starts again", {"Lunch box": 6.50, "Cereal bars": 2.40, "Juice cartons": 2.85}, 0.12),
)

PRICES = STAPLES | {name: price for habit in HABITS + CRAZES for name, price in habit.products.items()}


def crazes(day: int) -> Iterator[tuple[Habit, int]]:
    """The crazes under way on a day, counted from the opening, each with its age in days; newest first."""
    for start in range(day - day % CRAZE_EVERY, max(day - CRAZE_DAYS, -1), -CRAZE_EVERY):
        yield CRAZES[start // CRAZE_EVERY % len(CRAZES)], day - start


def sales(seed: int = 0) -> Iterator[tuple[str, dict[str, Any]]]:
    """An endless stream of stores' transactions, in time order."""
    chance = random.Random(seed)
    for day in count():
        habits = [
            *HABITS,
            *(craze._replace(share=craze.share * (1 - age / CRAZE_DAYS)) for craze, age in crazes(day)),
        ]
        times = sorted(chance.randrange(DAY) for _ in range(BASKETS_A_DAY))
        for number, time in enumerate(times):
            lines = [
                {"item": name, "quantity": chance.choice((1, 1, 1, 2)), "price": PRICES[name]}
                for name in _basket(chance, habits)
            ]
            yield (
                chance.choice(STORES),
                {"id": f"{day}-{number}", "time": OPENING_DAY + day * DAY + time, "items": lines},
            )


def _basket(chance: random.Random, habits: list[Habit]) -> list[str]:
    names = chance.sample(list(STAPLES), chance.randint(1, 4))
    for habit in habits:
        if chance.random() < habit.share:
            names += [name for name in habit.products if chance.random() < 0.88]
    if chance.random() < 0.25:  # an impulse
        names.append(chance.choice(list(PRICES)))
    return names
