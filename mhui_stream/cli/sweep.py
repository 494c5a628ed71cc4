"""`--sweep`: from lists of values to one job for each combination of them."""

import math
import re
from collections.abc import Sequence
from functools import reduce
from itertools import product

from mhui_stream.errors import JobError
from mhui_stream.job import Job, load_job
from mhui_stream.job.loading import require_known
from mhui_stream.results.exports import Variant

MOST_VARIANTS = 200

_SWEEPABLE = re.compile(r"(mine|wsfi)\.\w+|window\.(size|slide|grace)|output\.emit")
# One value: anything up to a comma that is outside brackets and quotes.
_VALUE = re.compile(r""",((?:\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|"[^"]*"|[^,])*)""")


def load_variants(path: str | None, settings: Sequence[str], sweeps: Sequence[str]) -> list[Variant]:
    """The job once for each combination of swept values; with no sweep, just the job."""
    if not sweeps:
        return [Variant(load_job(path, settings), {})]
    choices = dict(map(_parse, sweeps))
    if len(choices) < len(sweeps):
        raise JobError("--sweep names a key twice; give all its values at once, such as mine.top_k=5,10")
    if (count := math.prod(map(len, choices.values()))) > MOST_VARIANTS:
        raise JobError(f"--sweep makes {count:,} combinations, and the most is {MOST_VARIANTS}")
    variants = []
    for values in product(*choices.values()):
        chosen = [f"{key}={value}" for key, value in zip(choices, values, strict=True)]
        try:
            job = load_job(path, [*settings, *chosen])
        except JobError as error:
            raise JobError(f"with {', '.join(chosen)}: {error}") from None
        variants.append(Variant(job, {key: reduce(getattr, key.split("."), job) for key in choices}))
    if len({_reading(variant.job) for variant in variants}) > 1:
        raise JobError(
            "a sweep reads the input once, so it cannot mix weighted_support with other measures, "
            "nor a window with none; run those separately"
        )
    # The input is read as the first job needs, and only a job of bundles reads the customers.
    return sorted(variants, key=lambda variant: not variant.job.conditions.bundles)


def _parse(sweep: str) -> tuple[str, list[str]]:
    key, equals, values = (part.strip() for part in sweep.partition("="))
    if not (key and equals and values):
        raise JobError("--sweep takes section.key=value,value,..., such as mine.min_bond=0.1,0.2,0.3")
    key = key.replace('"', "")
    require_known(key)
    if not _SWEEPABLE.fullmatch(key):
        raise JobError(
            f"--sweep cannot vary {key}: it reads the input once, in one way. It can vary the keys of "
            "[mine] and [wsfi], window.size, window.slide, window.grace and output.emit; "
            "for any other, run once for each value with --set"
        )
    return key, list(dict.fromkeys(value.strip() for value in _VALUE.findall(f",{values}")))


def _reading(job: Job) -> tuple[bool, bool]:
    """What the readers take from the settings that can be swept."""
    return job.window.size is None, job.mine.measure == "weighted_support"
