import numpy as np
from pytest import approx

from waitlist.research.meld3.validation import reclassify, tier_of

# Kim et al., Gastroenterology 2021: patients and deaths by (MELD-Na tier, MELD 3.0 tier).
PUBLISHED = {
    (0, 0): (1047, 6),
    (0, 1): (334, 4),
    (1, 0): (66, 0),
    (1, 1): (3093, 45),
    (1, 2): (341, 16),
    (2, 1): (150, 6),
    (2, 2): (2182, 166),
    (2, 3): (140, 23),
    (3, 2): (64, 8),
    (3, 3): (1007, 141),
    (3, 4): (75, 19),
    (4, 3): (26, 3),
    (4, 4): (298, 77),
}


def test_the_papers_counts_give_62_up_17_down_and_a_net_8_point_8_percent():
    rows = [
        ((6, 10, 20, 30, 40)[old], (9, 19, 29, 39, 52)[new], patient < deaths)
        for (old, new), (patients, deaths) in PUBLISHED.items()
        for patient in range(patients)
    ]

    table = reclassify(*map(np.array, zip(*rows, strict=True)))

    moves = table.of_deaths
    assert (moves.total, moves.up, moves.down, round(100 * moves.net, 1)) == (514, 62, 17, 8.8)
    # 45/516 ± 1.96 sqrt((81/516 - (45/516)²) / 516)
    assert (moves.low, moves.high) == approx((0.0539, 0.1206), abs=1e-4)
    assert (table.of_others.up, table.of_others.down) == (890 - 62, 306 - 17)
    assert (table.patients.sum(), table.death_rate[4, 4]) == (8823, 77 / 298)
    assert np.isnan(table.death_rate[0, 4])


def test_tiers_start_at_10_20_30_and_40():
    assert tier_of(np.array([6, 9, 10, 19, 20, 39, 40, 55])).tolist() == [0, 0, 1, 1, 2, 3, 4, 4]


def test_a_group_without_deaths_has_no_net_share():
    table = reclassify(np.array([8.0]), np.array([12.0]), np.array([False]))

    assert np.isnan(table.of_deaths.net) and table.of_others.net == 1
