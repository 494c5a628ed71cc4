"""An invented grocer whose customers' habits change every few days."""

import csv
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from mhui_stream.job.values import DAY

OPENING_DAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()) * 1000
# As keys, these reach each of three partitions. An empty one would hold the first window back.
STORES = ("Airport", "Harbour", "Market Square", "Northgate", "Riverside")
BASKETS_A_DAY = 400
CUSTOMERS = 1500
CARD_SHARE = 0.8
"""The part of the baskets that name their customer."""
CRAZE_EVERY = 4
CRAZE_DAYS = 7


AISLES = {
    "Bakery": {"Bread": 1.40, "Bagels": 1.80, "Buns": 1.45},
    "Dairy": {"Milk": 1.25, "Eggs": 2.60, "Butter": 2.35, "Yoghurt": 1.75, "Cheddar": 3.80, "Parmesan": 4.60,
              "Oat milk": 1.90},
    "Fruit and veg": {"Bananas": 1.10, "Apples": 2.20, "Potatoes": 1.60, "Onions": 0.95, "Carrots": 0.70,
                      "Strawberries": 3.25},
    "Meat and fish": {"Burgers": 5.25, "Pork belly": 7.20, "Smoked salmon": 5.90, "Lobster": 24.00},
    "Cupboard": {"Rice": 1.85, "Cereal": 3.10, "Spaghetti": 1.30, "Noodles": 1.70, "Miso": 3.95,
                 "Honey": 4.40, "Vanilla pods": 4.90, "Saffron": 9.50},
    "Snacks": {"Nachos": 2.10, "Salsa": 1.95, "Cereal bars": 2.40},
    "Drinks": {"Tea": 2.90, "Coffee beans": 8.50, "Orange juice": 2.45, "Juice cartons": 2.85,
               "Tonic water": 1.65},
    "Beer, wine and spirits": {"Gin": 19.00, "Lager": 11.00, "Champagne": 28.00},
    "Household": {"Washing-up liquid": 1.50, "Kitchen roll": 2.75, "Charcoal": 7.50, "Cake tin": 8.25,
                  "Torch": 7.95, "Batteries": 4.50, "Lunch box": 6.50},
    "Baby and health": {"Nappies": 9.75, "Baby wipes": 2.20, "Cough syrup": 5.80},
    "Pets": {"Cat food": 6.40, "Cat litter": 4.95},
}  # fmt: skip
PRICES = {name: price for products in AISLES.values() for name, price in products.items()}


class Habit(NamedTuple):
    """Products that tend to be bought together."""

    products: tuple[str, ...]
    share: float
    """The part of a day's baskets that follow it; for a craze, at its height."""
    news: str = ""


HABITS = (
    Habit(("Coffee beans", "Oat milk"), 0.050),
    Habit(("Nappies", "Baby wipes"), 0.035),
    Habit(("Spaghetti", "Parmesan"), 0.060),
    Habit(("Gin", "Tonic water"), 0.014),
    Habit(("Smoked salmon", "Bagels"), 0.030),
    Habit(("Cat food", "Cat litter"), 0.018),
)

CRAZES = (
    Habit(("Charcoal", "Burgers", "Buns"), 0.12, "The sun is out, and so are the barbecues"),
    Habit(("Honey", "Cough syrup"), 0.16, "A cold is going round"),
    Habit(("Lager", "Nachos", "Salsa"), 0.11, "The cup final is coming"),
    Habit(("Vanilla pods", "Cake tin"), 0.12, "A baking show is back on television"),
    Habit(("Noodles", "Miso", "Pork belly"), 0.12, "Someone's ramen recipe is everywhere"),
    Habit(("Champagne", "Strawberries"), 0.05, "It is the season for weddings"),
    Habit(("Torch", "Batteries"), 0.13, "A storm is forecast"),
    Habit(("Lunch box", "Cereal bars", "Juice cartons"), 0.12, "School starts again"),
)

RESTAURANT_ORDER = {"Lobster": 12, "Saffron": 2}
"""One customer buys this every day. It earns more than any bundle, and is none: nobody else wants it."""

STAPLES = sorted(
    PRICES.keys() - {name for habit in HABITS + CRAZES for name in habit.products} - RESTAURANT_ORDER.keys()
)
"""These sell the most, but to everyone: they are in many baskets and in no bundle."""


def write_catalog(path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ((name, aisle) for aisle, products in AISLES.items() for name in products)
        csv.writer(file).writerows([("item", "category"), *rows])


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
            customer, basket = _shopper(chance, habits) if number else ("restaurant", RESTAURANT_ORDER)
            lines = [
                {"item": name, "quantity": units, "price": PRICES[name]} for name, units in basket.items()
            ]
            sale = {"id": f"{day}-{number}", "time": OPENING_DAY + day * DAY + time, "customer": customer}
            yield chance.choice(STORES), sale | {"items": lines}


def _shopper(chance: random.Random, habits: list[Habit]) -> tuple[str | None, dict[str, int]]:
    """A customer's card, if they show one, and how many of each product they buy."""
    names = chance.sample(STAPLES, chance.randint(1, 4))
    for habit in habits:
        if chance.random() < habit.share:
            names += [name for name in habit.products if chance.random() < 0.88]
    if chance.random() < 0.25:  # an impulse
        names.append(chance.choice([name for name in PRICES if name not in RESTAURANT_ORDER]))
    card = f"card-{chance.randrange(CUSTOMERS)}" if chance.random() < CARD_SHARE else None
    return card, {name: chance.choice((1, 1, 1, 2)) for name in names}
