"""Runs a Python program against the engine. Pulumi's package has no entry point for that."""

import sys

# `python -c` puts the program's folder first, where its modules could hide the ones below.
if sys.path and sys.path[0] == "":
    del sys.path[0]

import asyncio
import inspect
import json
import logging
import os
import runpy
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pulumi
import pulumi.runtime

REPORTED_EXIT_CODE = 32


def configure(settings: "dict[str, Any]") -> None:
    pulumi.runtime.set_all_config(
        json.loads(os.environ["PULUMI_CONFIG"]),
        json.loads(os.environ["PULUMI_CONFIG_SECRET_KEYS"]),
    )
    # Older SDKs lack the newest settings.
    known = inspect.signature(pulumi.runtime.Settings.__init__).parameters
    accepted = {name: value for name, value in settings.items() if name in known}
    pulumi.runtime.configure(pulumi.runtime.Settings(**accepted))


def describe(error: BaseException) -> str:
    """Formats an error from the program's first frame on, without those that launched it."""
    launcher = os.path.dirname(pulumi.__file__), os.path.dirname(asyncio.__file__), runpy.__file__, "<"
    frame = error.__traceback__
    while frame is not None and frame.tb_frame.f_code.co_filename.startswith(launcher):
        frame = frame.tb_next
    return "".join(traceback.format_exception(type(error), error, frame))


def main() -> int:
    settings, entry = json.loads(sys.argv[1]), sys.argv[2]
    configure(settings)
    sys.argv = [entry]
    if os.path.isfile(entry):
        sys.path.insert(0, os.getcwd())

    def run_program() -> None:
        runpy.run_path(entry, run_name="__main__")

    # After a failure, every task that was waiting for it would log the same error again.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    # Each call to the engine holds a thread until it is answered.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=4 * max(settings["parallel"], 1)))
    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(run_program))
    except KeyboardInterrupt:
        return REPORTED_EXIT_CODE
    except pulumi.RunError as error:
        # Only newer SDKs have this class, for a failure that the engine has shown.
        if type(error).__name__ != "_ErrorAlreadyReported":
            pulumi.log.error(str(error))
        return REPORTED_EXIT_CODE
    except Exception as error:
        pulumi.log.error("Program failed with an unhandled exception:\n" + describe(error))
        return REPORTED_EXIT_CODE
    return 0


sys.exit(main())
