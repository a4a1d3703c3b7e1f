"""What can be set on the default model. The defaults suit lists of any size."""

import attrs
from attrs.validators import ge, le


@attrs.frozen(kw_only=True)
class Settings:
    #: Divides each effect's prior variance, so above 1 every effect is shrunk further.
    caution: float = attrs.field(default=1.0, validator=[ge(0.1), le(100)])
    #: The most products of two features that each cause may add in each round of screening.
    products: int = attrs.field(default=6, validator=[ge(0), le(50)])
    #: At 0 the model is only additive.
    networks: int = attrs.field(default=3, validator=[ge(0), le(20)])
    #: Units in each of the two hidden layers of the network for the competing causes.
    width: int = attrs.field(default=48, validator=[ge(1), le(256)])
    weight_decay: float = attrs.field(default=0.5, validator=[ge(0), le(10)])


SEARCH_SPACE = {
    "caution": [0.7, 1.0, 1.5, 2.5],
    "products": [0, 6, 15],
    "width": [24, 48, 72],
    "weight_decay": [0.2, 0.5, 1.0],
}
