"""A laboratory result in any format.

Readers give a table with a row for each result as its source states it, and judge none:

| Column                     | Holds                                                              |
|----------------------------|--------------------------------------------------------------------|
| `listing_id`, `patient_id` | Whose it is, by either                                             |
| `date`, `second`           | When it was drawn; `second` is NaN without a time of day           |
| `test`                     | An update field or kept column that holds numbers, or `OTHER_TEST` |
| `value`, `bound`           | In the field's stored unit; NaN if the result has no value         |
| `specimen`                 | "serum", "blood" (whole, or tested at the bedside) or "other"      |
| `status`                   | A `Status`; None is final                                          |
| `reference`, `version`     | The source's own identifier for this one result, and its number    |
| `is_keyed`                 | 1 if `reference` is never used again for another result            |
| `changed`                  | When the source last saved it, in seconds since 1970 in UTC        |
| `issued`                   | When it was reported, likewise, on the clock of the draw           |
| `set_aside`                | Why a reader made it `OTHER_TEST`, as the summary is to say        |

Only the owner, `date`, `test` and `value` are needed. `record.versions` says which results stand.
"""

import enum

SERUM, WHOLE_BLOOD, OTHER_SPECIMEN = "serum", "blood", "other"


class Status(enum.StrEnum):
    """In the order in which a result passes through them."""

    #: A value that was sent before and is no longer the source's.
    SUPERSEDED = "superseded"
    PRELIMINARY = "preliminary"
    #: It has no value, and makes the preliminary one final.
    CONFIRMED = "confirmed"
    FINAL = "final"
    CORRECTED = "corrected"
    CANCELLED = "cancelled"
