"""The scoring rules, by the names that the setting `scoring` gives them."""

from stream_nb.scoring.rules.bernoulli import Bernoulli
from stream_nb.scoring.rules.calibrated import Calibrated
from stream_nb.scoring.rules.interface import Rule
from stream_nb.scoring.rules.textbook import Complement, Multinomial
from stream_nb.settings import Scoring

RULES: dict[Scoring, type[Rule]] = {
    "calibrated": Calibrated,
    "multinomial": Multinomial,
    "complement": Complement,
    "bernoulli": Bernoulli,
}
