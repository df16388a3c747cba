"""The `harness` program. Exit status: 0 done, 1 a job or check failed, 2 bad input, 3 unsure."""

import importlib
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from protocols.errors import InputError, broken_opencv, unknown

COMMANDS = {
    "run": "Train, test and measure what a protocol is missing, then report",
    "plan": "List a protocol's jobs, and the time that the rest would take here",
    "report": "Write a protocol's report from what is stored",
    "status": "List the trainings: done, running, failed and left",
    "list": "List the protocols, the models and the data sets",
    "show": "Show one of them in full, with its assumptions",
    "data add": "Register a data set",
    "data check": "Read a data set, and list its problems",
    "data leakage": "Count the test images and ships that training has seen",
    "data export": "Write a split as COCO or YOLO",
    "score": "Score a file of detections",
    "cost": "Count a model's parameters and MACs, and time it",
    "check": "Try a variant of a model in seconds, before training it",
    "compare": "Say whether one model is really better than another",
    "gate": "Hold a model to a stored baseline, for CI",
    "predict": "Find ships in images or a whole scene, with a trained model",
    "export": "Write a trained model as ONNX",
    "heatmap": "Draw heat maps of a trained model's layers",
    "bundle": "Pack a study's evidence into one archive",
    "verify": "Recompute a bundle's tables, and name what does not match",
    "clean": "List what could be freed in the store, and delete it if asked",
    "doctor": "Check what works on this machine",
    "completion": "Print the script for tab completion in bash or zsh",
}
HELP = ("-h", "--help", "help")
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe's own encoding lacks ✓
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        return _dispatch([word for word in words if word != "--json"], as_json)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except InputError as error:
        return _fail(str(error), 2, as_json)
    except ImportError as error:
        if error.name != "cv2":
            raise
        return _fail(str(broken_opencv(error)), 2, as_json)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        advice = "Check the path, its permissions and the free disk space."
        return _fail(f"{place}{error.strerror or error}.\n  {advice}", 2, as_json)
    except KeyboardInterrupt:
        return _fail("interrupted.\n  The same command goes on from here.", INTERRUPTED, as_json)


def _fail(message: str, status: int, as_json: bool) -> int:
    print(f"Error: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))
    return status


def _dispatch(words: list[str], as_json: bool) -> int:
    if words == ["--version"]:
        from importlib.metadata import version

        print(version("sar-harness"))
        return 0
    if words[:2] == ["completion", "--line"]:
        from harness.cli.completion import offers

        print("\n".join(offers(" ".join(words[2:]))))
        return 0
    wants_help = not words or words[0] in HELP or any(word in HELP[:2] for word in words)
    words = [word for at, word in enumerate(words) if word not in (HELP[:2] if at else HELP)]
    length = 2 if words[:1] == ["data"] else 1
    name, words = " ".join(words[:length]), words[length:]
    if wants_help and name not in COMMANDS:
        print(_overview())
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = importlib.import_module(f"harness.cli.{name.replace(' ', '_')}").COMMAND
    if wants_help:
        print(command.help(name))
        return 0
    with redirect_stdout(sys.stderr):  # libraries and users' models print
        result = command.function(**command.arguments(name, words))
    print(json.dumps(result) if as_json else command.text(result))
    return command.exit_status(result)


def _overview() -> str:
    commands = "\n".join(f"  {name:<14}{job}" for name, job in COMMANDS.items())
    return (
        f"Usage: harness COMMAND [key=value ...] [--json]\n\n{commands}\n\n"
        "Start with:  harness run protocol=quickstart\n"
        "A command's settings:  harness COMMAND --help"
    )
