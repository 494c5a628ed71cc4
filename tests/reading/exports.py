"""Tables in the shapes that shops' systems and public data sets have. The values are invented."""

import json
import random

SHOPIFY = """\
Name,Email,Financial Status,Currency,Subtotal,Total,Discount Amount,Created at,Lineitem quantity,\
Lineitem name,Lineitem price,Lineitem sku,Cancelled at,Id,Lineitem discount,Receipt Number
#1,a@example.com,paid,USD,25.00,29.00,1.00,2024-03-14 09:26:53 -0400,2,Blue mug,10.00,mug,,5001,0.00,
#1,a@example.com,,,,,,2024-03-14 09:26:53 -0400,1,tea,5.00,,,,0.00,
#2,,voided,USD,15.00,15.00,0.00,2024-03-14 10:00:00 -0400,1,Blue mug,10.00,mug,2024-03-15,5002,0.00,
#2,,,,,,,2024-03-14 10:00:00 -0400,1,tea,5.00,,,,0.00,
"""
WOOCOMMERCE = """\
Order Number,Order Status,Order Date,Order Total Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost
7,Completed,2024-03-14 09:26,29,mug,1,Blue mug,2,10
7,Completed,2024-03-14 09:26,29,tea,2,Loose tea,1,5
"""
SQUARE = """\
Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,Tax,Transaction ID,Location
2024-03-14,09:26:53,Home,mug,2.0,Regular,,$22.00,-$2.00,$20.00,$1.60,Xk2,Pier
2024-03-14,09:26:53,Drinks,tea,1.0,Regular,,$5.00,$0.00,$5.00,$0.40,Xk2,Pier
"""
AMAZON = """\
amazon-order-id\tpurchase-date\tproduct-name\tsku\tquantity\tcurrency\titem-price\titem-promotion-discount
111-1\t2024-03-14T09:26:53+00:00\tBlue mug\tmug\t2\tUSD\t20.00\t
111-1\t2024-03-14T09:26:53+00:00\tLoose tea\ttea\t1\tUSD\t5.00\t
"""
LIGHTSPEED = """\
Date,Receipt Number,Line Type,Quantity,Subtotal,Sales Tax,Discount,Total,Details,Sku
2024-03-14 09:26:53,41,Sale,3,25,0,0,25,2 X Blue mug + 1 X Loose tea,
2024-03-14 09:26:53,41,Sale Line,2,20,0,0,20,Blue mug,mug
2024-03-14 09:26:53,41,Sale Line,1,5,0,0,5,Loose tea,tea
2024-03-14 09:26:53,41,Payment,,,,,,Cash,
"""
SUPERSTORE = """\
Row ID,Order ID,Order Date,Ship Date,Customer ID,Product ID,Product Name,Sales,Quantity,Discount,Profit
1,CA-1,11/8/2016,11/11/2016,CG-1,mug,"Mug, blue",20,2,0.2,4.19
2,CA-1,11/8/2016,11/11/2016,CG-1,tea,Loose tea,5,1,0,-1.5
"""
DUNNHUMBY = """\
household_key,BASKET_ID,DAY,PRODUCT_ID,QUANTITY,SALES_VALUE,STORE_ID,RETAIL_DISC,TRANS_TIME
23,2698,1,mug,2,20,364,-0.6,1631
23,2698,1,tea,1,5,364,0,1631
"""
OLIST = """\
order_id,order_item_id,product_id,seller_id,shipping_limit_date,price,freight_value
0a,1,mug,48,2017-09-19 09:45:35,20,13.29
0a,2,tea,48,2017-09-19 09:45:35,5,13.29
"""
BAKERY = """\
,date,time,ticket_number,article,Quantity,unit_price
0,2021-01-02,08:38,15.0,mug,2.0,"10,00 €"
1,2021-01-02,08:38,15.0,tea,1.0,"5,00 €"
"""
GROCERIES = "Member_number,Date,itemDescription\n18,21-07-2015,mug\n18,05-01-2015,jam\n18,21-07-2015,tea\n"
INSTACART = "order_id,product_id,add_to_cart_order,reordered\n1,mug,1,1\n1,tea,2,0\n"
COFFEE = """\
transaction_id,transaction_date,transaction_time,sales_outlet_id,customer_id,order,line_item_id,product_id,\
quantity,line_item_amount,unit_price
7,2019-04-01,12:04:43,3,0,1,1,mug,2,20.00,10.00
7,2019-04-01,12:04:43,3,0,1,5,tea,1,5.00,5.00
"""
TWO_STORES = "Receipt,Filiale,Customer,Item,Price\n1,York,c1,mug,20\n1,York,c1,tea,5\n1,Bath,c2,tea,5\n"
ONE = [{"mug": 20, "tea": 5}]
COUNTED = [{"mug": 0, "tea": 0}]


def a_day(row, count=60):
    """Rows of orders of two or three lines, each order in a second of its own."""
    rng, rows = random.Random(1), []
    for order in range(1, count):
        for line, item in enumerate(rng.sample(["mug", "tea", "jam", "bun"], 2 + order % 2), 1):
            values = {"order": order, "line": line, "item": item, "qty": rng.randint(1, 3), "row": len(rows)}
            rows.append(row.format(**values, time=f"09:{order:02}:17", paid=values["qty"] * 4) + "\n")
    return "".join(rows)


def orders(*lines, **own):
    return "".join(json.dumps({"id": n, "items": each} | own) + "\n" for n, each in enumerate(lines))
