"""The manual's way to turn the agent on."""

import yaml

from tests.support.docs import ROOT, blocks


async def test_the_overlay_adds_the_only_glob_and_admits_the_agent(control_plane, tmp_path):
    (tmp_path / "volumectl").symlink_to(ROOT)
    (tmp_path / "kustomization.yaml").write_text(blocks("docs/controllers/disk-agent.md", "yaml")[0])
    rendered = yaml.safe_load_all(await control_plane.kubectl("kustomize", str(tmp_path)))
    by_kind = {each["kind"]: each for each in rendered}
    [agent] = by_kind["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    assert [each for each in agent["args"] if "include" in each] == ["--disk-include=/dev/disk/by-id/nvme-*"]
    assert by_kind["Namespace"]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "privileged"
