"""The scores as plain functions of one candidate's values, or of arrays of them.

Bilirubin and creatinine are in mg/dL, albumin in g/dL and sodium in mmol/L. One candidate gives
an `int`, or None if an input is missing; arrays give floats, with NaN. A value that no patient
could have is refused, because it is usually in another unit. `dialysis` means two treatments, or
24 hours of CVVHD, in the last week. Without an `age` the candidate is an adult.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from waitlist.domain import scores
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS, Field, Kind
from waitlist.domain.table import Floats, Table, as_numbers

#: A number, None, or any array of them.
Values = Any

_INPUTS = FIELDS | {"female": Field("female", Kind.YES_NO, 0, 1), "age_at_listing": FIELDS["age"]}
_CHUNK = 16_384  # rows scored at a time, so that the formula's temporaries stay in cache


def meld(
    *,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    dialysis: Values = False,
    age: Values = None,
    capped: bool = True,
) -> Values:
    """The original MELD."""
    return _calculate(scores.meld, **locals())


def meld_na(
    *,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    sodium: Values,
    dialysis: Values = False,
    age: Values = None,
    capped: bool = True,
) -> Values:
    """MELD-Na."""
    return _calculate(scores.meld_na, **locals())


def meld3(
    *,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    sodium: Values,
    albumin: Values,
    female: Values,
    dialysis: Values = False,
    age: Values = None,
    capped: bool = True,
) -> Values:
    """MELD 3.0. An `age` at listing from 12 to 17 selects the variant for adolescents."""
    return _calculate(scores.meld3, **locals(), age_at_listing=age)


def meld3_no_albumin(
    *,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    sodium: Values,
    female: Values,
    dialysis: Values = False,
    age: Values = None,
    capped: bool = True,
) -> Values:
    """MELD 3.0 without albumin, which was published for research."""
    return _calculate(scores.meld3_no_albumin, **locals())


def ukeld(
    *, bilirubin: Values, inr: Values, creatinine: Values, sodium: Values, age: Values = None
) -> Values:
    """UKELD. It takes mg/dL like the other scores, though its formula is written in µmol/L."""
    return _calculate(scores.ukeld, **locals())


def remeld_na(
    *,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    sodium: Values,
    dialysis: Values = False,
    age: Values = None,
) -> Values:
    """Eurotransplant's reMELD-Na."""
    return _calculate(scores.remeld_na, **locals())


def peld_cr(
    *,
    age: Values,
    albumin: Values,
    bilirubin: Values,
    inr: Values,
    creatinine: Values,
    growth_z: Values = None,
    dialysis: Values = False,
) -> Values:
    """PELD-Cr, for an `age` in years under 12.

    `growth_z` is the lower of the CDC z-scores for height and for weight. Without it the score is
    a lower bound, by up to 6 points.
    """
    return _calculate(scores.peld_cr, **locals())


def child_pugh(
    *, bilirubin: Values, albumin: Values, inr: Values, ascites: Values, encephalopathy: Values
) -> Values:
    """Child-Turcotte-Pugh points. Ascites and encephalopathy are 0 (none), 1 (mild) or 2."""
    return _calculate(scores.child_pugh, **locals())


def meld3_mortality(score: Values, day: int = 90) -> Values:
    """The published risk, for a MELD 3.0 `score`, of dying by `day` *without* a transplant."""
    risk = scores.meld3_mortality(as_numbers(score, "score"), day)
    return risk if np.ndim(risk) else None if np.isnan(risk) else float(risk)


def _calculate(formula: Callable[..., Floats], **given: Values) -> Values:
    """Check a calculator's own arguments, and apply its formula to them as a table."""
    if "capped" in given:
        formula = partial(formula, capped=given.pop("capped"))
    arrays = [as_numbers(values, name) for name, values in given.items()]
    for name, array in zip(given, arrays, strict=True):
        _INPUTS[name].check(array)
    try:
        arrays = list(np.broadcast_arrays(*arrays))
    except ValueError:
        lengths = ", ".join(f"{n} {len(a)}" for n, a in zip(given, arrays, strict=True) if a.ndim)
        raise InvalidValue(f"the inputs differ in length: {lengths}") from None
    inputs = Table({name: array.reshape(-1) for name, array in zip(given, arrays, strict=True)})

    result = np.empty(len(inputs))
    for start in range(0, len(inputs), _CHUNK):
        rows = slice(start, start + _CHUNK)
        result[rows] = formula(inputs.take(rows))
    if arrays[0].ndim:
        return result.reshape(arrays[0].shape)
    return None if np.isnan(result[0]) else int(result[0])
