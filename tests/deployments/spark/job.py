"""A join and an aggregation that shuffle every row, checked against the same sum in Python."""

from pyspark.sql import SparkSession

ORDERS = 4_000_000
QUERY = f"""
    SELECT sum(customer * total) FROM (
        SELECT customer, sum(amount * price) AS total
        FROM (SELECT id % 50021 AS customer, id % 100003 AS item, id % 7 AS amount FROM range(0, {ORDERS}, 1, 16))
        JOIN (SELECT id AS item, id % 97 AS price FROM range(0, 100003, 1, 16)) USING (item)
        GROUP BY customer
    )"""

[[actual]] = SparkSession.builder.getOrCreate().sql(QUERY).collect()
expected = sum((order % 50021) * (order % 7) * (order % 100003 % 97) for order in range(ORDERS))
print("result correct" if actual == expected else f"result {actual}, not {expected}")
