"""YAML as kubectl's parser reads it. Imported late, as a pod has no kubeconfig to read.

PyYAML gives types to some bare words that Go leaves as text, so a valid file would be refused.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import yaml
from yaml.composer import Composer, ComposerError
from yaml.resolver import Resolver

_TAG = "tag:yaml.org,2002:"
# A lone `=`, a date, base 60 such as 12:30, a prefix with no digits, and hexadecimal beyond 64 bits.
_TEXT_IN_GO = re.compile(r"=|\d{4}-\d.*|.*:.*|[-+]?0[bx]_*|[-+]?0x[0-9a-fA-F]{17,}", re.DOTALL)
# A few lines of aliases to aliases can stand for more values than memory holds. Go refuses them too.
_MOST_VALUES = 1_000_000
# A long text counts as many.
_CHARACTERS_IN_A_VALUE = 32


class _Resolver(Resolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and _TEXT_IN_GO.fullmatch(value):
            return f"{_TAG}str"
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


class _Loader(_Resolver, Composer, yaml.CSafeLoader):
    """libyaml parses, as it takes the tabs that Go takes. Python nests, as C would overflow its stack."""

    def __init__(self, data: bytes) -> None:
        yaml.CSafeLoader.__init__(self, data)
        Composer.__init__(self)
        self._values = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        before, is_alias = self._values, self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        own = 1 + (len(node.value) // _CHARACTERS_IN_A_VALUE if isinstance(node, yaml.ScalarNode) else 0)
        # One with no size yet holds itself.
        self._values += self._sizes.get(id(node), _MOST_VALUES) if is_alias else own
        self._sizes[id(node)] = self._values - before
        if self._values > _MOST_VALUES:
            raise ComposerError(problem=f"it expands to over {_MOST_VALUES} values")
        return node

    def construct_untagged(self, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node)
        return self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value

    def construct_binary_text(self, node: Any) -> str:
        return self.construct_yaml_binary(node).decode()


class _Dumper(_Resolver, yaml.SafeDumper):
    pass


# Go ignores a tag that it does not know.
_Loader.add_constructor(None, _Loader.construct_untagged)
_Loader.add_constructor(f"{_TAG}binary", _Loader.construct_binary_text)


class _ManifestLoader(_Loader):
    def construct_document(self, node: Any) -> Any:
        keys = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
        # Of two manifests that were run together, only the last would be left.
        if again := [key for key in keys if key.value == "kind"][1:]:
            problem = "a second `kind` needs a line of --- above its manifest"
            raise ComposerError(problem=problem, problem_mark=again[0].start_mark)
        return super().construct_document(node)


def load(data: bytes) -> Any:
    """The first document. The `ValueError` for a malformed one quotes nothing, as a line may hold a token."""
    with _explained():
        return next(yaml.load_all(data, _Loader), None)


def load_all(data: bytes) -> list[Any]:
    """Every document in a file of manifests."""
    with _explained():
        return list(yaml.load_all(data, _ManifestLoader))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(?<=alias) .*", "", error.problem or "")
        raise ValueError(f"is not valid YAML{place}: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"is not valid YAML at byte {error.position}: {error.reason}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except (ValueError, LookupError, AttributeError, TypeError):
        raise ValueError("is not valid YAML: a value does not fit its tag") from None


def with_provider_settings(data: bytes, user: str, settings: Mapping[str, str]) -> bytes:
    """A kubeconfig with these settings in a user's auth-provider.

    It edits nodes, not values, so that every other scalar keeps its spelling and so its meaning to kubectl.
    """

    def child(node: Any, name: str) -> Any:
        _Loader(b"").flatten_mapping(node)
        return {key.value: value for key, value in node.value}.get(name)

    def text(value: str, style: str | None = None) -> yaml.ScalarNode:
        return yaml.ScalarNode(f"{_TAG}str", value, style=style)

    try:
        documents = list(yaml.compose_all(data, _Loader))
        entries = [each for each in child(documents[0], "users").value if isinstance(each, yaml.MappingNode)]
        [entry] = [each for each in entries if getattr(child(each, "name"), "value", "") == user]
        config = child(child(child(entry, "user"), "auth-provider"), "config")
        config.value = [pair for pair in config.value if pair[0].value not in settings]
        config.value += [(text(name), text(value, '"')) for name, value in settings.items()]
        return yaml.serialize_all(
            documents, Dumper=_Dumper, allow_unicode=True, width=2**30, encoding="utf-8"
        )
    except yaml.YAMLError:
        raise ValueError("one of its documents is not valid YAML") from None
