"""The command line: picks the command, and turns what ends it into a message and an exit code."""

import os
import sys

if __name__ == "__main__":
    sys.path[0] = os.path.dirname(sys.path[0])  # as a script, import from the checkout, not from inside the package

COMMANDS = {"eval": "evaluate"} | {name: name for name in ("resume", "repeat", "export", "report", "ls", "presets")}


def main(arguments: list[str] | None = None) -> None:
    # Idle threads spin for about 0.1 ms, not several: enough within a step, and no burden on runs beside this one.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        code = _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        code = 130
    if code:
        sys.exit(code)


def _run(arguments: list[str]) -> int:
    # Imported here, so that Ctrl-C is as quiet at the start as later.
    import importlib

    from rlrun.errors import StopSweep, report
    from rlrun.runs.folder import remembering_user_folder
    from rlrun.system.console import forgiving_output

    named = bool(arguments) and arguments[0] in COMMANDS
    with forgiving_output(), remembering_user_folder():
        try:
            importlib.import_module(f"rlrun.commands.{COMMANDS[arguments[0]] if named else 'train'}").main(
                arguments[named:]
            )
        except (Exception, StopSweep) as error:
            return report(error)
    return 0


if __name__ == "__main__":
    main()
