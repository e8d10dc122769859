"""The ways of saying no that all commands share."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rlexp.core import UsageError

BAD_INPUT, INTERRUPTED = 2, 130


def unknown(name: str, kind: str, choices: Iterable[object]) -> UsageError:
    valid = [str(choice) for choice in choices if not str(choice).startswith("_")]
    ends = {choice.rpartition(".")[2]: choice for choice in valid}
    nearest = difflib.get_close_matches(re.split("[.=]", name)[-1], ends, n=1)
    guess = f" Did you mean {ends[nearest[0]]}?" if nearest else ""
    listing = f"Choose from: {', '.join(valid)}." if valid else "Remove it."
    return UsageError(f"{name} is not {kind} here.{guess} {listing}")


def require_extra(what: str, extra: str, *modules: str, first: str = "") -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(f"{what} needs more packages. Run: {first}pip install 'rlexp[{extra}]'")


@contextmanager
def refusing_in_one_line() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (UsageError, OSError) as error:
        print(f"Error: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(BAD_INPUT)
