"""The units in which a page shows labs."""

from collections import Counter
from collections.abc import Mapping

from waitlist.domain.history import History
from waitlist.domain.ports.store import Store


def units_of(store: Store, history: History) -> Mapping[str, str]:
    """The unit of each lab at the source of most of these listings."""
    commonest = Counter(history.listings["source"].tolist()).most_common(1)
    return store.contract(commonest[0][0]).units if commonest else {}
