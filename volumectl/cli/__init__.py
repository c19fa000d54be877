"""The `volumectl` command."""

import importlib
import os
import sys
from collections.abc import Sequence

__all__ = ["main"]

# Each command's module loads only when it is chosen.
_COMMANDS = {
    "manager": "run the controllers",
    "demo": "run them on a throwaway local control plane, with sample objects",
    "volumes": "show who uses each claim, where, and how full it is",
    "new": "make an operator project, with its tests and its Dockerfile",
    "migrate": "store every object of a CRD in its storage version, so that others can be removed",
    "generate": "print typed classes for the kinds that CRDs define",
    "disks": "show the nodes' disks, and wipe, adopt or forget one",
    "control-plane": "run a shell or a command against an empty, throwaway control plane",
}


def _kubectl_plugin() -> None:
    """`kubectl volumectl`, which is `volumectl volumes` unless another command is named."""
    arguments = sys.argv[1:]
    main(arguments if arguments[:1] and arguments[0] in _COMMANDS else ["volumes", *arguments])


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command that `argv` names."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if command in _COMMANDS:
            importlib.import_module(f"{__name__}._{command.replace('-', '_')}").main(arguments)
        elif command in ("-h", "--help", "help"):
            print("usage: volumectl COMMAND [--help] ...\n")
            print("\n".join(f"  {name:<15}{job}" for name, job in _COMMANDS.items()))
        elif command == "--version":
            from importlib.metadata import version

            print("volumectl", version("volumectl"))
        else:
            print(
                f"volumectl: unknown command {command!r}: choose from {', '.join(_COMMANDS)}", file=sys.stderr
            )
            sys.exit(2)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep Python's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
