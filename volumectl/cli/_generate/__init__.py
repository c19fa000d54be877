"""`volumectl generate`: typed classes for the kinds that other projects' CRDs define.

`_input` finds the CRDs, `_shapes` turns their schemas into records, `_names` names those, and `_source`
writes them as Python. The kinds become `Object` views and never `CustomResource`s, which a manager would
install over the real CRD.
"""

import asyncio
import sys
from collections.abc import Sequence

from volumectl import Error
from volumectl.cli._generate._input import distinct, read_cluster, read_files
from volumectl.cli._generate._shapes import shapes_of
from volumectl.cli._generate._source import module_source
from volumectl.runtime.internal import Parser


def main(argv: Sequence[str]) -> None:
    parser = Parser(
        prog="volumectl generate",
        usage="%(prog)s FILE... | --from-cluster NAME... [options]",
        description="Print a Python module with typed classes for the kinds that these CRDs define.",
    )
    add = parser.add_argument
    add("sources", nargs="+", metavar="FILE", help="YAML or JSON that holds CRDs, or - for standard input")
    add("--from-cluster", action="store_true", help="take names of CRDs, such as issuers.cert-manager.io")
    add("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, ~/.kube/config, or the pod's account")
    add("--context", metavar="NAME", help="the kubeconfig context to use")
    flags = parser.parse_intermixed_args(argv)
    if (flags.kubeconfig or flags.context) and not flags.from_cluster:
        parser.error("--kubeconfig and --context need --from-cluster")
    try:
        if flags.from_cluster:
            crds = asyncio.run(read_cluster(flags.sources, flags.kubeconfig, flags.context))
        else:
            crds = read_files(flags.sources)
        crds = distinct(crds)
        unserved = [f"{crd.name} serves no version" for crd in crds if not crd.served]
        if len(unserved) == len(crds):
            raise Error(unserved[0])
        source = module_source(*shapes_of(crds))
    except Error as error:
        parser.fail(error)
    for note in unserved:
        print(f"{parser.prog}: {note}, so it has no class", file=sys.stderr)
    # Python reads its source as UTF-8, whatever the locale.
    sys.stdout.buffer.write(source.encode())
