"""SMBs with real pods, reached by smbclient through their Services."""

import contextlib
import filecmp
import json
import os
from pathlib import Path

import pytest

from tests.node.rig import CommandFailed, MiB, local_claim, sleeping_pod
from tests.support.docs import blocks

PAGE = "docs/controllers/smb.md"
ALICE, BOB = ("alice", "choose a password"), ("bob", "and another one")


class Office:
    """One namespace with the claim `documents`, under the baseline Pod Security level."""

    def __init__(self, node, namespace):
        self.node, self.namespace = node, namespace
        self.volume, self.desk = node.directory(), node.directory()
        self.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline")
        node.apply(*local_claim(namespace, "documents", self.volume))

    def kubectl(self, *args):
        return self.node.kubectl(*args, f"--namespace={self.namespace}")

    def apply(self, kind, name, **fields):
        version = "v1" if kind == "Secret" else "volumectl.io/v1alpha1"
        manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
        self.node.apply(manifest, namespace=self.namespace)

    def reports(self, reason, name="files"):
        def status():
            smb = self.node.get("smb", name, self.namespace)
            assert smb["status"]["observedGeneration"] == smb["metadata"]["generation"]
            assert smb["status"]["conditions"][0]["reason"] == reason, smb["status"]
            return smb["status"]

        return self.node.wait(status, what=f"the SMB {name} to report {reason}")

    def addresses(self, name="files"):
        """Once the first of them answers: kube-proxy follows the pod's readiness by a moment."""
        found = {each["name"]: each["address"] for each in self.reports("Serving", name)["shares"]}
        self.node.wait(lambda: "LOGON_FAILURE" in self.smbclient(min(found.values()), "ls", ("no", "body")))
        return found

    def run(self, password, *argv, **variables):
        assignments = [f"{name}={value}" for name, value in {**variables, "PASSWD": password}.items()]
        done = self.node.run(
            ["env", f"--chdir={self.desk}", "LC_ALL=C.UTF-8", *assignments, *argv], check=False
        )
        return done.stdout + done.stderr

    def smbclient(self, address, commands, login=ALICE):
        return self.run(login[1], "smbclient", address, f"--user={login[0]}", f"--command={commands}")

    def pods(self):
        return self.node.items("pods", self.namespace)


@pytest.fixture(scope="module", autouse=True)
def manager(node):
    node.install(manager_args=[f"--smb-image={node.images.smb}"])


@pytest.fixture
def office(node, node_namespace):
    yield Office(node, node_namespace)
    node.kubectl("delete", "smbclass", node_namespace, "--ignore-not-found")


def test_the_manuals_example_from_its_first_file_to_its_deletion(node, office):
    # As a new volume is: root's, and closed to others' writes.
    office.volume.chmod(0o755)
    (office.volume / "handbook").mkdir()
    rules = office.volume / "handbook" / "rules"
    rules.write_text("be kind")
    rules.chmod(0o640)
    (office.volume / "password").symlink_to("/etc/volumectl/users/bob")
    node.apply(blocks(PAGE, "yaml")[0], namespace=office.namespace)
    documents, handbook = office.addresses().values()

    report = office.desk / "report.pdf"
    report.write_bytes(os.urandom(100 * MiB))
    (command,) = blocks(PAGE, "sh")
    assert "blocks available" in office.run(ALICE[1], "sh", "-c", command, ADDRESS=documents)
    office.smbclient(documents, "get report.pdf copy")
    assert filecmp.cmp(report, office.desk / "copy", shallow=False)

    assert "be kind" in office.smbclient(handbook, "get rules -", BOB)
    assert "NT_STATUS_ACCESS_DENIED" in office.smbclient(handbook, "put report.pdf")
    assert "NT_STATUS_ACCESS_DENIED" in office.smbclient(documents, "ls", BOB)
    assert "NT_STATUS_LOGON_FAILURE" in office.smbclient(documents, "ls", ("alice", "wrong"))
    assert "NT_STATUS_OBJECT_NAME_NOT_FOUND" in office.smbclient(documents, "get password -")
    server = documents.rpartition("/")[0]
    assert "Disk|handbook" in office.run(BOB[1], "smbclient", "--list", server, "--grepable", "--user=bob")
    for change in ("--set=ACL:S-1-1-0:ALLOWED/0/FULL", "--chown=S-1-22-1-7"):
        said = office.run(
            ALICE[1], "smbcacls", documents, "handbook/rules", change, "--numeric", "--user=alice"
        )
        assert "NT_STATUS" not in said

    (before,) = office.pods()
    office.apply("Secret", "smb-users", stringData={"alice": "nëw pass\n"})
    node.wait(lambda: "blocks available" in office.smbclient(documents, "ls", ("alice", "nëw pass")))
    assert "NT_STATUS_LOGON_FAILURE" in office.smbclient(documents, "ls")
    (after,) = office.pods()
    assert after["status"]["containerStatuses"] == before["status"]["containerStatuses"]

    office.kubectl("delete", "smb", "files")
    node.wait(lambda: not office.kubectl("get", "deploy,svc,cm,pod", "--selector=volumectl.io/smb"))
    assert node.get("pvc", "documents", office.namespace)["status"]["phase"] == "Bound"
    assert filecmp.cmp(report, office.volume / "report.pdf", shallow=False)
    assert (rules.stat().st_mode & 0o7777, rules.stat().st_uid) == (0o640, 0)
    assert office.volume.stat().st_mode & 0o7777 == 0o755


def test_a_class_rolls_its_server_and_no_pod_overlaps_the_last(node, office):
    home = office.volume / "app data"
    home.mkdir(0o700)
    os.chown(home, 1234, 5678)
    office.apply("SMBClass", office.namespace, spec={"image": node.images.smb})
    shares = [{"name": "Año 1", "claimName": "documents", "subPath": "app data"}]
    office.apply(
        "SMB", "files", spec={"shares": shares, "usersSecret": "users", "className": office.namespace}
    )
    assert "missing or empty" in office.reports("SecretMissing")["conditions"][0]["message"]

    office.apply("Secret", "users", stringData=dict([ALICE]))
    image = node.tag_image(node.images.smb, "next")
    office.apply("SMBClass", office.namespace, spec={"image": image, "timeZone": "Asia/Tokyo"})
    # A class's change leaves the SMB's generation alone, and the first pod may serve for a moment.
    node.wait(lambda: [pod["spec"]["containers"][0]["image"] for pod in office.pods()] == [image])
    name = office.pods()[0]["metadata"]["name"]
    node.wait_ready(office.namespace, name)
    (address,) = office.addresses().values()
    assert node.exec(office.namespace, name, ["date", "+%z"]) == "+0900\n"
    office.smbclient(address, 'mkdir "Été 1"')
    assert ((home / "Été 1").stat().st_uid, (home / "Été 1").stat().st_gid) == (1234, 5678)

    # A frozen smbd makes the pod slow to end.
    freeze = 'kill -STOP "$(cat /run/samba/server/pid/smbd.pid)"'
    node.exec(office.namespace, name, ["sh", "-c", freeze])
    office.kubectl("delete", "pod", name, "--wait=false")

    def replacement_is_held_back():
        new = [pod for pod in office.pods() if pod["metadata"]["name"] != name]
        return "anti-affinity" in new[0]["status"]["conditions"][0]["message"]

    node.wait(replacement_is_held_back)
    # That may kill the container before the command has returned.
    with contextlib.suppress(CommandFailed):
        node.exec(office.namespace, name, ["sh", "-c", freeze.replace("STOP", "CONT")])
    node.wait(lambda: not node.get("pod", name, office.namespace))
    assert "Été 1" in office.smbclient(office.addresses()["Año 1"], "ls")


def test_a_volume_with_no_extended_attributes_is_served_on_the_nodes_own_address(node, office):
    node.run(["mount", "--types=ramfs", "none", office.volume])
    office.kubectl("label", "namespace", office.namespace, "pod-security.kubernetes.io/enforce-")
    office.apply("Secret", "users", stringData=dict([ALICE]))
    office.apply("SMBClass", office.namespace, spec={"hostNetwork": True})
    shares = [{"name": "data", "claimName": "documents"}]
    office.apply(
        "SMB", "files", spec={"shares": shares, "usersSecret": "users", "className": office.namespace}
    )
    address = office.addresses()["data"]
    assert address == f"//{node.ip}/data"
    (office.desk / "note").write_text("remember")
    said = office.smbclient(address, "mkdir d; put note d/n; setmode d/n +h; put note d/n; rename d/n m")
    assert "NT_STATUS" not in said
    assert node.run(["cat", office.volume / "m"]).stdout == "remember"


def test_a_sub_path_that_links_out_of_the_volume_is_not_served(node, office):
    (office.volume / "out").symlink_to(office.desk)
    office.apply("Secret", "users", stringData=dict([ALICE]))
    shares = [{"name": "out", "claimName": "documents", "subPath": "out"}]
    office.apply("SMB", "files", spec={"shares": shares, "usersSecret": "users"})
    assert "subPath" in office.reports("StartFailed")["conditions"][0]["message"]


@pytest.fixture
def controller_of_domain(node, office):
    """The address of a domain controller that is starting."""
    address = node.ip.rpartition(".")[0] + ".250"
    card = [f"{address}/24", "dev", "pods0"]
    node.run(["ip", "address", "add", *card])
    confined = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
    script, log = Path(__file__).with_name("domain.sh"), office.desk / "domain.log"
    in_background = 'log=$1; shift; setsid "$@" >"$log" 2>&1 </dev/null & echo $!'
    pid = node.run(["sh", "-c", in_background, "sh", log, *confined, "sh", script, address]).stdout.strip()
    yield address
    node.run(["sh", "-c", 'kill -KILL "$1"', "sh", pid], check=False)
    node.run(["ip", "address", "delete", *card])
    print(log.read_text()[-3000:])


def test_a_domain_group_edits_a_running_applications_file(node, office, controller_of_domain):
    app = sleeping_pod(office.namespace, "app", "documents")
    app["spec"]["securityContext"] = {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000}
    node.apply(app)
    directory = {"realm": "corp.test", "nameServers": [node.ip], "joinSecret": "join"}
    office.apply("SMBClass", office.namespace, spec={"activeDirectory": directory})
    office.apply("Secret", "join", stringData={"username": "Administrator", "password": "Wrong-word1"})
    share = {"name": "app", "claimName": "documents", "runAs": {"user": 1000, "group": 1000}}
    share |= {"groups": ["sales & co (eu)", "typo", "newsletter", "Users"], "readOnlyGroups": ["interns"]}
    office.apply("SMB", "files", spec={"shares": [share], "className": office.namespace, "auditLog": True})
    office.reports("DomainUnreachable")

    def servers():
        return [pod for pod in office.pods() if pod["metadata"]["name"] != "app"]

    def restart():
        office.kubectl("delete", "pod", "--selector=volumectl.io/smb")

    def computers():
        command = [
            "samba-tool",
            "computer",
            "list",
            f"--URL=ldap://{controller_of_domain}",
            "--username=Administrator",
        ]
        return sorted(line for line in office.run("Pass-word1", *command).split() if line.endswith("$"))

    node.wait(computers, timeout=600, what="the domain")
    office.apply(
        "SMBClass",
        office.namespace,
        spec={"activeDirectory": {**directory, "nameServers": [controller_of_domain]}},
    )
    said = office.reports("JoinRefused")["conditions"][0]["message"]
    assert "Wrong-word1" not in said + office.kubectl(
        "logs", servers()[0]["metadata"]["name"], "--container=join"
    )
    office.apply("Secret", "join", stringData={"username": "Administrator", "password": "Pass-word1\n"})
    node.wait_ready(office.namespace, "app")
    node.exec(office.namespace, "app", ["sh", "-c", "umask 077; echo old >/data/settings"])
    kerberos = office.desk / "krb5.conf"
    kerberos.write_text(f"[realms]\nCORP.TEST = {{\nkdc = {controller_of_domain}\n}}\n")

    for text in ("first", "after a restart"):
        restart()
        node.wait(
            lambda: servers() and node.wait_ready(office.namespace, servers()[0]["metadata"]["name"], 300)
        )
        status = office.reports("GroupMissing")
        assert status["conditions"][0]["message"].startswith(
            "The domain has no group 'Users', group 'newsletter', group 'typo'."
        )
        address = status["shares"][0]["address"]

        def by_kerberos(user, commands, status=status):
            where = [
                f"//{status['kerberosHost']}/app",
                f"--ip-address={status['shares'][0]['address'].split('/')[2]}",
            ]
            login = [f"--user={user}@CORP.TEST", "--use-kerberos=required", f"--command={commands}"]
            return office.run("Pass-word2", "smbclient", *where, *login, KRB5_CONFIG=kerberos)

        node.wait(lambda: "blocks available" in by_kerberos("writer", "ls"))
        (office.desk / "new").write_text(text)
        assert "NT_STATUS" not in by_kerberos("writer", "put new settings; put new made")
        assert node.exec(office.namespace, "app", ["cat", "/data/settings"]) == text
        assert node.exec(office.namespace, "app", ["stat", "--format=%u:%g", "/data/made"]) == "1000:1000\n"
        said = by_kerberos("reader", "get settings -; put new settings")
        assert (text in said, "NT_STATUS_ACCESS_DENIED" in said) == (True, True)
        assert "tree connect failed: NT_STATUS_ACCESS_DENIED" in by_kerberos("outsider", "ls")
        assert "blocks available" in office.smbclient(address, "ls", ("OFFICE\\writer", "Pass-word2"))

    assert computers() == ["DC1$", status["kerberosHost"].partition(".")[0].upper() + "$"]
    [server] = servers()
    logs = office.kubectl("logs", server["metadata"]["name"], "--all-containers")
    records = [json.loads(line) for line in logs.splitlines() if line.startswith("{")]
    assert {(each["user"], each["path"]) for each in records} == {("writer", "settings"), ("writer", "made")}
    assert "Pass-word1" not in logs + json.dumps(server)
    assert "join" not in node.exec(office.namespace, server["metadata"]["name"], ["ls", "/etc/volumectl"])
