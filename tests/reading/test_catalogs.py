"""What a catalog adds to the sales."""

import logging

import pytest

from mhui_stream.errors import InputError, JobError
from mhui_stream.reading.catalog import load_catalog
from tests.reading.exports import ONE


def test_the_catalog_gives_costs_categories_and_its_commonest_names(read, tmp_path, caplog):
    path = tmp_path / "products.csv"
    path.write_text("sku,name,cost,aisle\nmug,damages,3,home\nmug,Mug,3,home\nmug,Mug,3,home\ntea,Tea,1,\n")
    settings = f"input.catalog={path}", "input.catalog_fields.category=aisle", "input.margin=true"
    with caplog.at_level(logging.WARNING):
        assert read("id,sku,qty,price\n1,mug,2,13\n1,tea,1,6\n", *settings) == ONE
    catalog = load_catalog(read.sales.job)
    assert (catalog.labels, catalog.categories) == ({"mug": "Mug", "tea": "Tea"}, {"mug": "home"})
    assert "'mug' takes 'Mug', not 'damages'" in caplog.text
    with pytest.raises(InputError, match="'jam' has no cost"):
        read("id,sku,price\n1,jam,2\n", *settings)
    with pytest.raises(InputError, match=r"input\.catalog_fields\.price = .cost"):
        read("id,sku\n1,mug\n", settings[0])


def test_categories_come_from_a_catalog_which_the_sales_may_be(read, tmp_path):
    text, level = "id,sku,category,price\n1,a,Tea,2\n2,a,Tea,3\n", "mine.level=category"
    with pytest.raises(JobError, match=r"input\.catalog"):
        read(text, level)
    read(text, level, f"input.catalog={tmp_path / 'sales.csv'}", 'input.catalog_fields.price=""')
    assert load_catalog(read.sales.job).categories == {"a": "Tea"}
