"""No field of any official model is lost between a read and a write."""

import re

import pytest
from kubernetes import client as official

from tests.support.built_in_marks import MODELS
from volumectl import Key, from_json, to_json

SAMPLES = {
    "str": "text",
    "int": 1,
    "float": 0.5,
    "bool": True,
    "bytes": "dGV4dA==",
    "datetime": "2030-01-31T12:00:00.000001Z",
    "object": {"any": "thing"},
}


def sample(text, depth):
    """By what the package says of its types, which the code under test does not read."""
    if match := re.fullmatch(r"(?i)list\[(.+)]", text):
        return [sample(match[1], depth)]
    if match := re.fullmatch(r"(?i)dict[\[(]str, (.+)[])]", text):
        return {"key": sample(match[1], depth)}
    if text not in MODELS:
        return SAMPLES[text]
    model = MODELS[text]
    fields = {it.serialization_alias or it.alias or name: it for name, it in model.model_fields.items()}
    return {
        # The package calls an int-or-string an object.
        wire: 1 if re.search(r"\bint\b.*\bstr\b", str(fields[wire].annotation)) else sample(holds, depth - 1)
        for name, wire in model.attribute_map.items()
        if (holds := model.openapi_types[name]) and (depth > 0 or fields[wire].is_required())
    }


def test_each_model_gives_back_every_field():
    lost = []
    for name, model in MODELS.items():
        content = sample(name, 1)
        written = to_json(from_json(model, content))
        lost += [(name, each) for each in content if written.get(each) != content[each]]
    assert len(MODELS) > 500 and lost == []


@pytest.mark.parametrize("verb", ["create", "apply"])
async def test_a_policy_keeps_its_sources_through_a_change_of_its_port(kube_client, kube_namespace, verb):
    block = official.V1IPBlock(cidr="10.0.0.0/8", _except=["10.1.0.0/16"])
    rule = official.V1NetworkPolicyIngressRule(
        _from=[official.V1NetworkPolicyPeer(ip_block=block)], ports=[official.V1NetworkPolicyPort(port=5432)]
    )
    policy = official.V1NetworkPolicy(
        metadata=official.V1ObjectMeta(namespace=kube_namespace, name="db"),
        spec=official.V1NetworkPolicySpec(pod_selector=official.V1LabelSelector(), ingress=[rule]),
    )
    made = await getattr(kube_client, verb)(policy)
    await kube_client.update(made, lambda draft: setattr(draft.spec.ingress[0].ports[0], "port", 5433))
    plain = await kube_client.discover("networking.k8s.io/v1", "NetworkPolicy")
    assert (await kube_client.get(plain, Key(kube_namespace, "db")))["spec"]["ingress"] == [
        {
            "from": [{"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}],
            "ports": [{"port": 5433, "protocol": "TCP"}],
        }
    ]
