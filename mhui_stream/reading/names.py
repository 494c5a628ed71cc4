"""The usual names of a sale's fields. Tables, messages and catalogs all know them, best first."""

import re


def plain(name: str) -> str:
    """A name without its case, spacing, punctuation or a unit in brackets. `Order #` is `orderno`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold().replace("#", "no"))


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.split()))


def _numbered(nouns: str) -> str:
    return " ".join(noun + end for noun in nouns.split() for end in ("id", "no", "number", "nr", "num"))


_SALE = "order transaction invoice receipt basket bill ticket sale cart salesorder amazonorder trans txn"
_CODE = (
    "item sku stockcode lineitemsku itemid itemcode itemno itemnumber productid productcode productno "
    "productsku variantsku sellersku itemsku skuid articleid articleno article barcode ean upc gtin asin "
    "catalogobjectid productkey itemkey"
)
_NAME = "product lineitemname itemname productname itemdescription productdescription"
_PRICE = (
    "price unitprice lineitemprice itemprice priceeach priceperunit productprice saleprice sellingprice "
    "netprice grossprice"
)

SURE_IDS = _names(_numbered(_SALE))
"""Names that can only mean a sale's id. A column called `order` may as well give the order of the rows."""
KINDS = _names("transaction order invoice receipt")
"""Names of an id that may as well hold the kind of a sale. They do if they hold `A_WORD`."""
A_WORD = r"^([A-Z]?[a-z]{3,}|[A-Z]{4,})([ _.-][A-Za-z]+)*$"
DATES = _names("invoicedate orderdate transactiondate purchasedate saledate date")
CLOCKS = _names("time ordertime transactiontime invoicetime purchasetime saletime")
GROSS_TOTALS = _names("grosssales grossamount lineitemsubtotal subtotal")
"""Totals from before a discount."""

OF_AN_ORDER = {
    "id": (*SURE_IDS, *_names("transaction order invoice receipt basket tid id")),
    "time": _names(
        "time timestamp datetime eventtime transactiontimestamp invoicedate orderdate ordertime "
        "transactiondate transactiontime createdat created datecreated orderedat purchasedate saledate date"
    ),
    "key": _names(
        "key storeid store shopid shop branchid branch salesoutletid outletid outlet storeno storenumber "
        "storecode storekey storename locationid"
    ),
    "customer": _names(
        f"{_numbered('customer member client household buyer user shopper cust')} customeruniqueid "
        "householdkey customerkey customercode customer customeremail buyeremail email customername"
    ),
    "items": _names("items lineitems orderlines orderitems lines products basket"),
    "currency": _names("currency currencycode ordercurrency currencyisocode"),
}
OF_A_LINE = {
    "item": _names(f"{_CODE} {_NAME} description"),
    "label": _names(f"label {_NAME} producttitle itemtitle productdetail name title description"),
    "quantity": _names(
        "quantity qty lineitemquantity itemquantity quantityordered quantitysold qtysold qtyordered "
        "orderqty orderquantity quantitypurchased transactionqty productquantity units unitssold "
        "numberofunits pieces pcs count menge anzahl aantal cantidad quantite quantité"
    ),
    "price": _names(_PRICE),
    "utility": ("utility",),
    "total": (
        *_names(
            "linetotal lineamount linevalue lineitemamount lineitemtotal rowtotal netsales netamount revenue "
            "sales salesvalue salesamount extendedprice totalprice itemtotal totalsales totalamount amount "
            "total"
        ),
        *GROSS_TOTALS,
    ),
    "rebate": _names(
        "lineitemdiscount linediscount itemdiscount discount discounts discountamount totaldiscount "
        "discountrate discountpercent discountpercentage discountpct unitpricediscount "
        "itempromotiondiscount disc discountvalue discountapplied coupondiscount promodiscount "
        "promoamount markdown"
    ),
}
"""A `total` is a line's money where it has no price. A `rebate` is a discount that the job has not named."""

A_QUANTITY = re.compile(r"qty|quantit")
"""What a name has that can only mean a quantity, as `units` and `count` need not."""

OF_A_CATALOG = {
    "item": _names(f"{_CODE} id code {_NAME}"),
    "price": _names(f"{_PRICE} variantprice unitprofit profit"),
    "cost": _names("cost unitcost costprice costperitem standardcost"),
    "weight": ("weight",),
    "label": _names("label name title productname itemname product description"),
    "category": _names(
        "category categoryname productcategory productcategoryname categoryid producttype department"
    ),
}

TOTAL_WORDS = r"((grand|sub)[ -]?)?totals?|sum|summe|gesamt(summe)?"

NOBODY = ("0", "-1", "guest", "anonymous", "walk-in", "unknown", "none", "null", "\\n", "nan", "na", "n/a")
"""What exports write where a sale has no customer, in lower case."""
