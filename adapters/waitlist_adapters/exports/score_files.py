"""Scores by name or from a file, and derived scores as small TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import attrs
import cattrs
import tomli_w

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import BOOKKEEPING, FIELDS
from waitlist.domain.scores import MELD_FAMILY, SCORES, Score
from waitlist.research.meld3.formula import REFERENCE_SCORE, DerivedScore
from waitlist_adapters.private_file import claim, is_ours, private_file

_KIND = "score"
_LARGEST_FILE = 100_000  # bytes; a score takes about 1,500

_HEADER = f"""\
# A score derived by `waitlist study meld3`. It takes the name of this file.
# Score = constant + points × distance, summed over terms; rounded, at least 6, at most 40.
# A variable's distance is its value, clipped to low and high, less its origin; on the log scale
# it is ln(value / origin). It is counted downward if falling.
# Bilirubin and creatinine are in mg/dL, sodium is in mmol/L, and albumin is in g/dL.
# Survival, with transplants censored =
#     baseline_survival ^ exp(log_hazard_per_point × (score − {REFERENCE_SCORE}))
"""


def load_scores(*names_or_paths: str | Path) -> dict[str, Score]:
    """Each built-in name or score file as a `Score`, by name. A file's name is its stem."""
    scores: dict[str, Score] = {}
    for given in dict.fromkeys(names_or_paths):
        if isinstance(given, str) and given in MELD_FAMILY:
            scores[given] = MELD_FAMILY[given]
            continue
        path = Path(given)
        score = _read(path)
        if path.stem in {*scores, *SCORES, *FIELDS, *BOOKKEEPING}:
            raise InvalidValue(
                f"{path}: a score takes its file's name, and {path.stem!r} already names another "
                "score or a column; rename the file"
            )
        scores[path.stem] = score
    return scores


def save_scores(scores: Mapping[str, DerivedScore | None], folder: Path) -> None:
    """Write files that `load_scores` reads back exactly. For None, remove an earlier study's."""
    paths = {folder / f"{name}.toml": score for name, score in scores.items()}
    wanted, first_line = [path for path in paths if paths[path]], _HEADER.encode().splitlines()[0]

    def recognise() -> bool:  # a lone file that has lost its mark may have been edited
        return len(wanted) > 1 and all(path.read_bytes().startswith(first_line) for path in wanted)

    claim(wanted, _KIND, recognise)
    for path, score in paths.items():
        if score:
            entries = attrs.asdict(score, filter=lambda _, value: value is not None)
            entries["baseline_survival"] = {str(d): s for d, s in score.baseline_survival.items()}
            with private_file(path, _KIND, claimed=True) as file:
                file.write(f"{_HEADER}\n{tomli_w.dumps(entries)}".encode())
        elif path.exists() and is_ours(path, _KIND):
            path.unlink()


def _read(path: Path) -> DerivedScore:
    if not path.is_file():
        raise NotFound(
            f"{str(path)!r} is not a score: give one of {', '.join(MELD_FAMILY)}, "
            "or a file that `waitlist study meld3` wrote"
        )
    if path.stat().st_size > _LARGEST_FILE:
        raise InvalidValue(f"{path} is not a score file: it is over {_LARGEST_FILE:,} bytes")
    try:
        return _converter().structure(tomllib.loads(path.read_text("utf-8-sig")), DerivedScore)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidValue(f"{path} is not a score file in UTF-8 TOML: {error}") from None
    except cattrs.BaseValidationError as error:
        problems = "; ".join(cattrs.transform_error(error, "score", _explain))
        raise InvalidValue(f"{path} is not a valid score: {problems}") from None


def _converter() -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=True)
    converter.register_structure_hook(bool, _strictly_bool)
    return converter


def _strictly_bool(value: object, _: type) -> bool:
    """Left to itself, cattrs would read the text "false" as true."""
    if not isinstance(value, bool):
        raise InvalidValue("expected true or false, without quotes")
    return value


def _explain(error: BaseException, expected: type | None) -> str:
    if isinstance(error, InvalidValue):
        return str(error)
    return cattrs.v.format_exception(error, expected)
