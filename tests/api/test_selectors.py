import random
from collections import Counter

import pytest
from kubernetes.client import V1LabelSelector, V1LabelSelectorRequirement

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import BadRequest, LabelSelector, LabelSelectorRequirement, Selector
from volumectl.api._fields import FieldSelector
from volumectl.client._request import Request


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        *[
            (text, True)
            for text in ("", " ", "a=1", "a == 1", "a in (1, 2),!b", "b!=1", "b notin (1)", "a", "a>0", "a<2")
        ],
        *[
            (text, False)
            for text in ("a=2", "a!=1", "a notin (1)", "b", "!a", "b<2", "word>0", "a=", "b in ()")
        ],
    ],
)
def test_text_selectors(text, matches):
    assert Selector(text).matches({"a": "1", "word": "x"}) is matches


@pytest.mark.parametrize(
    "text", ["a=1,", ",", "a b", "a in 1", "a in (1", "a>x", "=1", "!a=1", "a=b=c", "A/b=1", "a=" + "x" * 64]
)
def test_a_malformed_selector_raises_at_once(text):
    with pytest.raises(ValueError, match=r"label|number"):
        Selector(text)


def test_values_in_a_mapping_cannot_add_requirements():
    with pytest.raises(ValueError, match="not a valid value"):
        Selector({"a": "1,b"})
    assert FieldSelector.of(str(FieldSelector.of({"a": "1,b=2\\"}))).terms == (("a", True, "1,b=2\\"),)


def test_an_absent_label_selector_matches_nothing_and_an_empty_one_everything():
    for labels in ({}, {"none": ""}):
        assert not Selector(None).matches(labels)
        assert Selector(LabelSelector()).matches(labels)


def test_label_selectors_ours_and_official_equal_their_text():
    ours = LabelSelector(
        match_labels={"a": "1"},
        match_expressions=[LabelSelectorRequirement(key="b", operator="NotIn", values=["y", "x"])],
    )
    official = V1LabelSelector(
        match_labels={"a": "1"},
        match_expressions=[V1LabelSelectorRequirement(key="b", operator="NotIn", values=["x", "y"])],
    )
    assert Selector(ours) == Selector(official) == Selector("b notin (x,y), a=1")


@pytest.mark.parametrize(("operator", "values"), [("In", []), ("Exists", ["a"]), ("in", ["a"])])
def test_a_malformed_label_selector_raises(operator, values):
    with pytest.raises(ValueError, match="operator"):
        Selector(
            LabelSelector(
                match_expressions=[LabelSelectorRequirement(key="a", operator=operator, values=values)]
            )
        )


async def test_random_selectors_mean_what_they_mean_to_the_server(kube_client, kube_namespace):
    rng = random.Random(1)
    sets = [{}, {"a": ""}, {"a": "1"}, {"a": "7", "b": "x"}, {"a": "x", "x.io/c": "1"}, {"b": "1"}]
    for number, labels in enumerate(sets):
        await kube_client.create(config_map(kube_namespace, f"n{number}", {**labels, "all": ""}))
    signs = ["=", "==", "!=", ">", "<", " = ", "", " "]
    tails = [" in (1,x)", " notin (1)", " in ()", " in (,7)", " notin(x, 7)", " in (1 7)", ""]

    def term():
        tail = (
            rng.choice(signs) + rng.choice(["1", "x", "", "5"]) if rng.random() < 0.6 else rng.choice(tails)
        )
        return rng.choice(["", "", "", "", "!", " "]) + rng.choice(["a", "b", "x.io/c"]) + tail

    async def by_server(text):
        path = f"/api/v1/namespaces/{kube_namespace}/configmaps"
        answer = (
            await kube_client.internal.send(Request(method="GET", path=path, query={"labelSelector": text}))
        ).body
        return [f'"name":"n{number}"'.encode() in answer for number in range(len(sets))]

    refused = 0
    for _ in range(150):
        text = ",".join(term() for _ in range(rng.randint(1, 2)))
        try:
            theirs = await by_server(text)
        except BadRequest:
            refused += 1
            with pytest.raises(ValueError):
                Selector(text)
            continue
        assert [Selector(text).matches(labels) for labels in sets] == theirs, text
        assert await by_server(str(Selector(text))) == theirs, text
    assert 20 < refused < 100
    assert await kube_client.list(ConfigMap, labels=Selector(None)) == []


async def test_random_field_selectors_mean_what_they_mean_to_the_server(kube_client, kube_namespace):
    rng, names = random.Random(2), ["a", "b"]
    for name in names:
        await kube_client.create(config_map(kube_namespace, name, {}))
    paths = ["metadata.name"] * 6 + ["", "", " metadata.name", "x\\,y", "x\\", "!"]
    values = ["a", "a", "b", "", "", " a", "!a", "a\\,b", "\\=", "\\\\", "\\a", "\\", "=a"]

    def term():
        return rng.choice(paths) + rng.choice(["=", "==", "!=", "!=", ""]) + rng.choice(values)

    async def by_server(text):
        request = Request(
            method="GET",
            path=f"/api/v1/namespaces/{kube_namespace}/configmaps",
            query={"fieldSelector": text},
        )
        answer = (await kube_client.internal.send(request)).body
        return [f'"name":"{name}"'.encode() in answer for name in names]

    texts = [",".join(rng.choice([term(), term(), ""]) for _ in range(rng.randint(1, 3))) for _ in range(300)]
    outcomes = Counter()
    for text in {",metadata.name=a", "=", "!=,,", "metadata.name!==a", *texts}:
        try:
            theirs = await by_server(text)
        except BadRequest as error:
            if "not a known field selector" in error.message or "not supported" in error.message:
                # It parsed, and only the server knows which fields a kind has.
                assert FieldSelector.of(str(FieldSelector.of(text))) == FieldSelector.of(text), text
                outcomes["unknown"] += 1
            else:
                with pytest.raises(ValueError, match="malformed"):
                    FieldSelector.of(text)
                outcomes["malformed"] += 1
            continue
        selector = FieldSelector.of(text)
        assert [selector.matches({"metadata": {"name": name}}) for name in names] == theirs, text
        assert await by_server(str(selector)) == theirs, text
        outcomes["taken"] += 1
    assert min(outcomes[each] for each in ("unknown", "malformed", "taken")) > 20
