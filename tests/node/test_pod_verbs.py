"""Logs, exec, tunnels and eviction on a real kubelet."""

import sys

from tests.node.rig import sleeping_pod
from tests.support.managers import ROOT

ECHO_SERVER = r"""
use IO::Socket::INET;
$| = 1; $SIG{TERM} = sub { exit 0 }; $SIG{CHLD} = "IGNORE";
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:7000", Listen => 9) or die;
print "one\ntwo\n";
while (1) {
    my $peer = $server->accept or next;
    next if fork;
    print $peer $_ while sysread $peer, $_, 65536;
    exit;
}
"""


def test_the_verbs_of_a_pod(node, node_namespace):
    pod = sleeping_pod(node_namespace, "shared")
    pod["spec"]["containers"][0]["command"] = ["perl", "-e", ECHO_SERVER]
    node.apply(pod)
    node.wait_ready(node_namespace, "shared")
    program = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.node.pod_verbs"]
    done = node.run([*program, node_namespace, "shared"], timeout=600, check=False)
    assert done.stdout == "passed\n", done.stderr
    assert "Traceback" not in done.stderr
