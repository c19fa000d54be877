"""Credentials are replaced under a running operator, and the server really refuses the old ones."""

import contextlib
import json

from tests.faults.harness import configure, figure, stopwatch, together, unstarted_operator
from tests.support.kubeconfigs import issue, new_authority
from volumectl import Client, NotFound, Unauthorized, Unstructured
from volumectl.testing import ControlPlane, eventually

Secret = Unstructured.of("v1", "Secret")
EXEC_VERSION = "client.authentication.k8s.io/v1"


async def test_rotated_credentials_are_picked_up(tmp_path):
    authority = tmp_path / "client-ca.crt"
    first = await new_authority(tmp_path / "first")
    authority.write_bytes((first / "ca.crt").read_bytes())
    flags = [f"--client-ca-file={authority}"]
    async with ControlPlane(controller_manager=False, api_server_flags=flags) as plane:
        await together(
            token_file(plane, tmp_path / "token"),
            plugin_token(plane, tmp_path / "token.json"),
            plugin_certificate(plane, tmp_path / "certificate.json", authority, first),
        )


async def token_file(plane, path):
    async with account(plane) as (operator, name):
        old = await bound_token(operator.site, name, "old")
        path.write_text(old + "\n")

        async def rotate():
            path.write_text(await bound_token(operator.site, name, "new") + "\n")
            await operator.site.delete("old", Secret)

        await survives("token file", operator, {"tokenFile": path}, rotate, old_user={"token": old})


async def plugin_token(plane, path):
    async with account(plane) as (operator, name):
        old = await bound_token(operator.site, name, "old")
        user = plugin(path, token=old)

        async def rotate():
            plugin(path, token=await bound_token(operator.site, name, "new"))
            await operator.site.delete("old", Secret)

        await survives("plugin's token", operator, user, rotate, old_user={"token": old})
        assert runs_of_plugin(path) == 2


async def plugin_certificate(plane, path, authority, first):
    async with account(plane) as (operator, name):
        subject = f"system:serviceaccount:{operator.site.namespace}:{name}"
        user = plugin(path, **await issue(first, subject))

        async def rotate():
            second = await new_authority(first.with_name("second"))
            plugin(path, **await issue(second, subject))
            # A certificate cannot be revoked, but its authority can: the server rereads this file.
            authority.write_bytes((second / "ca.crt").read_bytes())

        old_user = {"client-certificate": first / "client.crt", "client-key": first / "client.key"}
        await survives("plugin's certificate", operator, user, rotate, old_user=old_user)
        assert runs_of_plugin(path) == 2


async def survives(what, operator, user, rotate, old_user):
    site = operator.site
    await site.populate()
    kubeconfig = site.plane.write_kubeconfig(server=operator.proxy.url, user=user)
    async with (
        configure(operator.manager, kubeconfig=kubeconfig),
        Client(kubeconfig=site.plane.write_kubeconfig(user=old_user)) as left_behind,
    ):
        await operator.converged()
        assert not await is_refused(left_behind)
        await rotate()
        await eventually(lambda: is_refused(left_behind), timeout=90)
        elapsed = stopwatch()
        # The server lets a watch run on after its credentials are revoked.
        operator.proxy.reset()
        await site.change_everything()
        await operator.converged()
        figure(f"{what} revoked to converged", elapsed())
        assert elapsed() < 20
        assert operator.metric("rest_client_requests_total", code="401") > 0


async def is_refused(client):
    try:
        await client.discover("v1", "Nothing")
    except Unauthorized:
        return True
    except NotFound:
        return False


@contextlib.asynccontextmanager
async def account(plane):
    """An operator, and the name of a ServiceAccount in its namespace that has its generated RBAC."""
    async with unstarted_operator(plane) as operator:
        await operator.site.apply(*operator.manager.rbac(service_account=operator.site.key("expose")))
        yield operator, "expose"


async def bound_token(site, name, secret):
    """A token that is good until that Secret is deleted."""
    await site.admin.create(Secret(metadata={"namespace": site.namespace, "name": secret}))
    binding = ["--bound-object-kind=Secret", f"--bound-object-name={secret}"]
    return (await site.plane.kubectl("create", "token", name, "-n", site.namespace, *binding)).strip()


def plugin(path, **status):
    """Have the plugin print this from now on. It names no expiry, so only a 401 makes it run again."""
    path.write_text(json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}))
    args = ["-c", 'echo >> "$0.runs"; cat "$0"', str(path)]
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "sh", "args": args, "interactiveMode": "Never"}}


def runs_of_plugin(path):
    return path.with_name(f"{path.name}.runs").read_text().count("\n")
