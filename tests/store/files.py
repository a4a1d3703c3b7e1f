"""A tiny waiting list, and ways to look at it."""

import io

import polars as pl

LISTINGS = """
listing_id,patient_id,listed_on,age,sex,blood_type,removed_on,outcome
007,ANNA-1,2021-01-04,61,F,O,,
L2,BERT-2,2021-01-10,55,M,A,,
L3,CARL-3,2020-11-01,48,M,B,2021-02-01,too_sick
"""
UPDATES = """
listing_id,date,bilirubin,inr,creatinine,sodium,albumin
007,2021-01-04,2.5,1.0,1.2,131,3.8
007,2021-02-25,6,1.5,1.5,131,2.2
L2,2021-02-20,2.5,1.0,1.2,131,3.8
L3,2020-11-01,12.3456,2.2,1.8,128,2.0
"""


def table(text):
    return pl.read_csv(io.StringIO(text.strip()), infer_schema=False)


def row_of(rows, listing_id):
    (row,) = (row for row in rows if row["listing_id"] == listing_id)
    return row


def latest(centre, listing_id):
    return row_of(centre.listings(), listing_id)
