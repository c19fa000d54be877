"""Every name of the release is still there, and every call that it accepted still means the same."""

import ast
from pathlib import Path

import pytest

from tests.test_public_api import surface

RELEASED = Path(__file__).with_name("release") / "public_api.txt"


def by_name(lines):
    """A class has a line with its parameters too, so the key of a signature keeps its bracket."""
    return {name + bracket: line for line in lines for name, bracket, _ in [line.partition("(")]}


def parameters(line):
    """By position and by keyword, each parameter's default. A required one has None."""
    given = ast.parse(f"def f{line[line.index('(') :]}: pass").body[0].args
    ordered = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults + given.kw_defaults
    found = {}
    for place, (each, default) in enumerate(zip([*ordered, *given.kwonlyargs], defaults, strict=True)):
        ways = [place] if each in ordered else []
        ways += [] if each in given.posonlyargs else [each.arg]
        found |= dict.fromkeys(ways, (ways, default and ast.unparse(default)))
    return found | {star: ([star], "") for star, rest in (("*", given.vararg), ("**", given.kwarg)) if rest}


def honours(now, then):
    if "(" not in then or now == then:
        return now == then
    old, new = parameters(then), parameters(now)
    kept = all(
        way in new and set(ways) <= set(new[way][0]) and default in (None, new[way][1])
        for way, (ways, default) in old.items()
    )
    added = [(ways, default) for ways, default in new.values() if not old.keys() & ways]
    # A new positional parameter would take what went to *args.
    return kept and all(
        default is not None and not ("*" in old and isinstance(ways[0], int)) for ways, default in added
    )


def test_the_releases_surface_is_honoured():
    today, released = by_name(surface()), by_name(RELEASED.read_text().splitlines())
    assert [line for name, line in released.items() if name not in today] == []
    assert {line: today[name] for name, line in released.items() if not honours(today[name], line)} == {}


@pytest.mark.parametrize(
    ("now", "honoured"),
    [
        ("f(a, /, b, *more, c=1, d=2)", True),
        ("f(renamed, /, b=0, *more, c=1, **rest)", True),
        ("f(a, /, b, *more, c=1, d)", False),
        ("f(a, /, b, *more, c=2)", False),
        ("f(a, /, b, *more, c)", False),
        ("f(a, /, b, *more)", False),
        ("f(a, /, b, *, c=1)", False),
        ("f(a, /, b, d=2, *more, c=1)", False),
        ("f(a, b, /, *more, c=1)", False),
        ("f(b, a, *more, c=1)", False),
    ],
)
def test_a_signature_may_only_accept_more(now, honoured):
    assert honours(now, "f(a, /, b, *more, c=1)") == honoured
